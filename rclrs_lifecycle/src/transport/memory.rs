//! The mock's backend: topics and services in memory, virtual time, and one thread.

mod scheduler;
mod services;
mod tasks;
mod topics;

use std::{
    any::Any,
    borrow::Cow,
    collections::BTreeMap,
    sync::{
        atomic::{AtomicU64, Ordering},
        Arc,
    },
    time::Duration,
};

use parking_lot::Mutex;
use rosidl_runtime_rs::Message;

pub(crate) use self::scheduler::Scheduler;
use self::{
    services::{ClientEntry, ServerQueue},
    topics::Topic,
};
use super::{Bell, GraphChanges, LogSink, MakeActor};
use crate::{
    graph::{Endpoint, Graph, NamesAndTypes},
    logger::LogLine,
    Result,
};

/// Everything that the nodes of one mock share.
#[derive(Default)]
pub(crate) struct World {
    nanoseconds: AtomicU64,
    issued_ids: AtomicU64,
    unstarted: Mutex<Vec<(Arc<Bell>, MakeActor)>>,
    unstarted_tasks: tasks::Unstarted,
    graph_changes: GraphChanges,
    nodes: Mutex<Vec<Arc<str>>>,
    topics: Mutex<BTreeMap<String, Arc<Mutex<Topic>>>>,
    services: Mutex<BTreeMap<String, Vec<Arc<ServerQueue>>>>,
    clients: Mutex<BTreeMap<u64, ClientEntry>>,
    pub(crate) logs: Mutex<Vec<LogLine>>,
}

impl World {
    pub(crate) fn now(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Ordering::Relaxed))
    }

    fn next_id(&self) -> u64 {
        self.issued_ids.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn topic(&self, name: &str) -> Arc<Mutex<Topic>> {
        Arc::clone(self.topics.lock().entry(name.into()).or_default())
    }

    /// Makes every publish on a topic fail, or work again.
    pub(crate) fn set_broken(&self, topic: &str, broken: bool) {
        self.topic(topic).lock().broken = broken;
    }

    pub(crate) fn create_node(self: &Arc<Self>, fully_qualified_name: &str) -> MemoryNode {
        let name: Arc<str> = fully_qualified_name.into();
        self.nodes.lock().push(Arc::clone(&name));
        self.graph_changes.announce();
        MemoryNode {
            world: Arc::clone(self),
            name,
        }
    }
}

/// A message of any type.
trait Sample: Send + Sync {
    fn as_any(&self) -> &dyn Any;
    fn to_rmw(&self) -> Box<dyn Any>;
}

impl<T: Message> Sample for T {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn to_rmw(&self) -> Box<dyn Any> {
        Box::new(T::into_rmw_message(Cow::Borrowed(self)).into_owned())
    }
}

/// Copies a sample out. One ROS type has two Rust types, which meet in the rmw one.
fn read<T: Message>(sample: &dyn Sample) -> Option<T> {
    let converted = || Some(T::from_rmw_message(*sample.to_rmw().downcast().ok()?));
    sample.as_any().downcast_ref().cloned().or_else(converted)
}

pub(crate) struct MemoryNode {
    world: Arc<World>,
    name: Arc<str>,
}

impl Drop for MemoryNode {
    fn drop(&mut self) {
        self.world
            .nodes
            .lock()
            .retain(|node| !Arc::ptr_eq(node, &self.name));
        self.world.graph_changes.announce();
    }
}

impl MemoryNode {
    pub(super) fn log_sink(&self) -> LogSink {
        let (world, node) = (Arc::clone(&self.world), Arc::clone(&self.name));
        Arc::new(move |level, text| {
            world.logs.lock().push(LogLine {
                time: world.now(),
                node: node.to_string(),
                level,
                text,
            });
        })
    }
}

impl Graph for MemoryNode {
    fn nodes(&self) -> Result<Vec<String>> {
        let mut nodes: Vec<_> = self
            .world
            .nodes
            .lock()
            .iter()
            .map(ToString::to_string)
            .collect();
        nodes.sort();
        Ok(nodes)
    }

    fn topics(&self) -> Result<NamesAndTypes> {
        let topics = self.world.topics.lock();
        let types = topics
            .iter()
            .map(|(name, topic)| (name.clone(), topic.lock().type_names()));
        Ok(types.filter(|(_, types)| !types.is_empty()).collect())
    }

    fn services_of(&self, node: &str) -> Result<NamesAndTypes> {
        let offered = |(name, servers): (&String, &Vec<Arc<ServerQueue>>)| {
            let server = servers.iter().find(|server| *server.node == *node)?;
            Some((name.clone(), vec![server.type_name.to_owned()]))
        };
        Ok(self
            .world
            .services
            .lock()
            .iter()
            .filter_map(offered)
            .collect())
    }

    fn clients_of(&self, node: &str) -> Result<NamesAndTypes> {
        let clients = self.world.clients.lock();
        let own = clients.values().filter(|client| *client.node == *node);
        Ok(own
            .map(|client| (client.service.clone(), vec![client.type_name.to_owned()]))
            .collect())
    }

    fn publishers(&self, topic: &str) -> Result<Vec<Endpoint>> {
        Ok(self.world.topic(topic).lock().publishers())
    }

    fn subscriptions(&self, topic: &str) -> Result<Vec<Endpoint>> {
        Ok(self.world.topic(topic).lock().subscriptions())
    }
}
