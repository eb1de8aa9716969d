//! One subscription and one publisher on each `bond` topic, however many nodes share it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use rclrs_lifecycle::{
    plain::{PlainNode, PlainPublisher, Registration},
    rclrs::IntoPrimitiveOptions,
    ros_env::bond::msg::Status,
    time, Error, Result,
};

use super::Inlet;
use crate::{config::Config, reconciler::Observation};

/// Starts the instance id of every manager, so that none takes another's heartbeats for a node's.
const MANAGER_INSTANCE_PREFIX: &str = "lifecycle_manager-";
/// Other managers' nodes share the topic, so the queues are sized for a large fleet.
const QUEUE_DEPTH: u32 = 2 * crate::config::MAX_NODES as u32;

#[derive(Default)]
pub(super) struct Bonds {
    /// By node index. Empty when bonds are off.
    heartbeats: HashMap<usize, (Arc<PlainPublisher<Status>>, Status)>,
    is_failing: bool,
    _subscriptions: Vec<Registration>,
}

impl Bonds {
    pub(super) fn new(node: &PlainNode, config: &Config, inlet: &Inlet) -> Result<Self> {
        let mut bonds = Self::default();
        let Some(timeout) = config.bond_timeout else {
            return Ok(bonds);
        };
        // A node beats on `bond` in its own namespace, with its bare name as the id.
        let mut topics = BTreeMap::<_, HashMap<_, _>>::new();
        for (index, name) in config.node_names().enumerate() {
            let (namespace, id) = name.rsplit_once('/').unwrap_or(("", name));
            topics
                .entry(format!("{namespace}/bond"))
                .or_default()
                .insert(id.to_owned(), index);
        }
        let instance_id = format!("{MANAGER_INSTANCE_PREFIX}{}", node.unique_id());
        for (topic, indices) in topics {
            let depth = 5 * indices.len() as u32;
            let publisher = Arc::new(node.create_publisher(topic.keep_last(depth))?);
            for (id, &index) in &indices {
                let heartbeat = Status {
                    id: id.clone(),
                    instance_id: instance_id.clone(),
                    active: true,
                    heartbeat_timeout: timeout.as_secs_f32(),
                    heartbeat_period: config.heartbeat_period.as_secs_f32(),
                    ..Status::default()
                };
                bonds
                    .heartbeats
                    .insert(index, (Arc::clone(&publisher), heartbeat));
            }
            let inlet = inlet.clone();
            let on_message = move |message: Status| {
                let from_node = !message.instance_id.starts_with(MANAGER_INSTANCE_PREFIX);
                if let Some(&index) = indices.get(&message.id).filter(|_| from_node) {
                    inlet.observe(
                        index,
                        Observation::Heartbeat(message.instance_id, message.active),
                    );
                }
            };
            let subscription =
                node.create_subscription(topic.keep_last(QUEUE_DEPTH), on_message)?;
            bonds._subscriptions.push(subscription);
        }
        Ok(bonds)
    }

    /// Sends one heartbeat. Returns the first error of a run of them.
    pub(super) fn beat(&mut self, node: usize, now: Duration) -> Option<Error> {
        let (publisher, heartbeat) = self.heartbeats.get_mut(&node)?;
        // Our Rust nodes do not listen by default, and then the only subscription is our own.
        if publisher.subscription_count() <= 1 {
            return None;
        }
        heartbeat.header.stamp = time::to_stamp(now);
        let error = publisher.publish(&*heartbeat).err();
        let was_failing = std::mem::replace(&mut self.is_failing, error.is_some());
        error.filter(|_| !was_failing)
    }
}
