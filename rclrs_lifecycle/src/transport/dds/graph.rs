//! The ROS graph as rcl reports it.

use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc,
    },
    thread::JoinHandle,
};

use rclrs::{GuardCondition, TopicEndpointInfo, Waitable};

use super::{adopt, platform::spawn_vital, DdsNode};
use crate::{
    graph::{Endpoint, Graph, NamesAndTypes},
    names::{join, split},
    transport::Platform,
    Result,
};

/// Sleeps on rcl's graph guard condition, which has no listener.
pub(super) struct GraphThread {
    stop: Arc<AtomicBool>,
    guard: Arc<GuardCondition>,
    thread: Option<JoinHandle<()>>,
}

impl GraphThread {
    pub(super) fn spawn(
        node: &rclrs::Node,
        graph_guard: Vec<Waitable>,
        platform: Arc<dyn Platform>,
    ) -> Result<Self> {
        let (mut wait_set, guard) = adopt::wait_set(node, graph_guard)?;
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = Arc::clone(&stop);
        let thread = spawn_vital("graph", move || {
            while !stopped.load(Ordering::Acquire) {
                match wait_set.wait(None, |_, _| Ok(())) {
                    Err(error) if !error.is_timeout() => {
                        panic!("cannot wait for graph changes: {error}")
                    }
                    _ => platform.graph_changes().announce(),
                }
            }
        })?;
        Ok(Self {
            stop,
            guard,
            thread: Some(thread),
        })
    }
}

impl Drop for GraphThread {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Release);
        if let (Ok(()), Some(thread)) = (self.guard.trigger(), self.thread.take()) {
            let _ = thread.join();
        }
    }
}

fn endpoints(found: Vec<TopicEndpointInfo>) -> Vec<Endpoint> {
    let endpoint = |info: TopicEndpointInfo| Endpoint {
        node: join(&info.node_namespace, &info.node_name),
        type_name: info.topic_type,
        qos: info.qos_profile,
    };
    found.into_iter().map(endpoint).collect()
}

impl Graph for DdsNode {
    fn nodes(&self) -> Result<Vec<String>> {
        let mut nodes: Vec<_> = self
            .node
            .get_node_names()?
            .iter()
            .map(|node| join(&node.namespace, &node.name))
            .collect();
        nodes.sort();
        Ok(nodes)
    }

    fn topics(&self) -> Result<NamesAndTypes> {
        Ok(self.node.get_topic_names_and_types()?.into_iter().collect())
    }

    fn services_of(&self, node: &str) -> Result<NamesAndTypes> {
        let (namespace, name) = split(node);
        let services = self
            .node
            .get_service_names_and_types_by_node(name, namespace)?;
        // For a node that has just left, rclrs returns nothing and leaves rcl's error message set.
        super::rcl::forget_error();
        Ok(services.into_iter().collect())
    }

    fn clients_of(&self, node: &str) -> Result<NamesAndTypes> {
        let (namespace, name) = split(node);
        let clients = self
            .node
            .get_client_names_and_types_by_node(name, namespace)?;
        super::rcl::forget_error();
        Ok(clients.into_iter().collect())
    }

    fn publishers(&self, topic: &str) -> Result<Vec<Endpoint>> {
        Ok(endpoints(self.node.get_publishers_info_by_topic(topic)?))
    }

    fn subscriptions(&self, topic: &str) -> Result<Vec<Endpoint>> {
        Ok(endpoints(self.node.get_subscriptions_info_by_topic(topic)?))
    }
}
