//! Who is on the ROS graph, and with which endpoints.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering},
};

use rclrs::QoSProfile;

use crate::{
    transport::{Listeners, Wake},
    Result,
};

/// Fully qualified names, each with the types in use under it.
pub type NamesAndTypes = BTreeMap<String, Vec<String>>;

/// A publisher or subscription somewhere on the graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The fully qualified name of its node.
    pub node: String,
    /// Its message type, such as `std_msgs/msg/String`.
    pub type_name: String,
    /// Its QoS. Some middlewares do not announce history and depth.
    pub qos: QoSProfile,
}

/// What has been discovered so far. All names are fully qualified.
pub trait Graph {
    /// Every node, sorted. A name that is in use twice is listed twice.
    fn nodes(&self) -> Result<Vec<String>>;
    /// Every topic.
    fn topics(&self) -> Result<NamesAndTypes>;
    /// The services that a node offers.
    fn services_of(&self, node: &str) -> Result<NamesAndTypes>;
    /// The services for which a node has a client.
    fn clients_of(&self, node: &str) -> Result<NamesAndTypes>;
    /// The publishers of a topic.
    fn publishers(&self, topic: &str) -> Result<Vec<Endpoint>>;
    /// The subscriptions to a topic.
    fn subscriptions(&self, topic: &str) -> Result<Vec<Endpoint>>;
}

/// Tells those who asked that the graph has changed.
#[derive(Default)]
pub(crate) struct GraphChanges {
    generation: AtomicU64,
    listeners: Listeners,
}

impl GraphChanges {
    /// A number that differs after every change.
    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// Calls `wake` after every change, for as long as the caller keeps it.
    pub(crate) fn listen(&self, wake: &Wake) {
        self.listeners.listen(wake);
    }

    pub(crate) fn announce(&self) {
        self.generation.fetch_add(1, Ordering::AcqRel);
        self.listeners.announce();
    }
}
