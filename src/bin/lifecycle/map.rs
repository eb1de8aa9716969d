//! What the ROS graph says of lifecycle nodes and their managers, read at one moment.

use std::collections::{BTreeMap, BTreeSet};

use rclrs_lifecycle::{
    plain::{Endpoint, Graph, NamesAndTypes},
    Result, Status,
};
use rclrs_lifecycle_manager::config::nearest_name;

/// What rmw calls the node of an endpoint that was discovered before its node.
const UNKNOWN_NODE: &str = "_NODE_NAME_UNKNOWN_";

/// For each node, a set of other names.
pub type ByNode = BTreeMap<String, BTreeSet<String>>;

#[derive(Default, PartialEq)]
pub struct Map {
    /// Every node that is not hidden or has a lifecycle, and how many bear that name.
    pub copies: BTreeMap<String, usize>,
    /// The nodes that offer the lifecycle services.
    pub lifecycle_nodes: BTreeSet<String>,
    /// The nodes that publish `~/lifecycle_status`.
    pub with_status: BTreeSet<String>,
    /// The nodes that hold a client of a node's `change_state`, whether or not that node exists.
    pub managers: ByNode,
    /// The bond topics on which a node publishes.
    pub beats_on: ByNode,
    /// The bond topics to which a node subscribes.
    pub listens_on: ByNode,
    /// How many things look as if only a part of them had been discovered.
    pub loose_ends: usize,
}

impl Map {
    pub fn read(graph: &dyn Graph) -> Result<Self> {
        let mut map = Self::default();
        for node in graph.nodes()? {
            *map.copies.entry(node).or_default() += 1;
        }
        let logging = graph.publishers("/rosout")?;
        map.loose_ends += logging
            .iter()
            .filter(|endpoint| is_nameless(endpoint))
            .count();
        for node in map.copies.keys() {
            let services = graph.services_of(node)?;
            if owners(&services, "get_state", "lifecycle_msgs/srv/GetState")
                .any(|owner| owner == node)
            {
                map.lifecycle_nodes.insert(node.clone());
            } else if is_hidden(node) {
                continue;
            } else if services.is_empty() && logging.iter().all(|endpoint| endpoint.node != *node) {
                map.loose_ends += 1;
            }
            let clients = graph.clients_of(node)?;
            for managed in owners(&clients, "change_state", "lifecycle_msgs/srv/ChangeState") {
                map.managers
                    .entry(managed.into())
                    .or_default()
                    .insert(node.clone());
            }
        }
        map.copies
            .retain(|node, _| !is_hidden(node) || map.lifecycle_nodes.contains(node));

        let topics = graph.topics()?;
        map.read_events(graph, &topics)?;
        map.read_bonds(graph, &topics)?;
        for node in owners(
            &topics,
            Status::TOPIC,
            "diagnostic_msgs/msg/DiagnosticStatus",
        ) {
            if !graph
                .publishers(&format!("{node}/{}", Status::TOPIC))?
                .is_empty()
            {
                map.with_status.insert(node.into());
            }
        }
        Ok(map)
    }

    /// Finds the nodes whose events have been discovered, but not their services.
    fn read_events(&mut self, graph: &dyn Graph, topics: &NamesAndTypes) -> Result {
        for node in owners(
            topics,
            "transition_event",
            "lifecycle_msgs/msg/TransitionEvent",
        ) {
            if self.lifecycle_nodes.contains(node) {
                continue;
            }
            let publishers = graph.publishers(&format!("{node}/transition_event"))?;
            if publishers.is_empty() {
                continue;
            }
            // The services may also be switched off, as in a ros2_control controller.
            self.loose_ends += 1;
            // Of several nodes with one name, the graph lists the services of only one.
            if self.copies_of(node) > 1 || publishers.iter().any(is_nameless) {
                self.lifecycle_nodes.insert(node.into());
            }
        }
        Ok(())
    }

    fn read_bonds(&mut self, graph: &dyn Graph, topics: &NamesAndTypes) -> Result {
        for topic in of_type(topics, "bond/msg/Status") {
            for (ends, endpoints) in [
                (&mut self.beats_on, graph.publishers(topic)?),
                (&mut self.listens_on, graph.subscriptions(topic)?),
            ] {
                for endpoint in endpoints {
                    if self.copies.contains_key(&endpoint.node) {
                        ends.entry(endpoint.node).or_default().insert(topic.into());
                    }
                }
            }
        }
        Ok(())
    }

    pub fn copies_of(&self, node: &str) -> usize {
        self.copies.get(node).copied().unwrap_or(0)
    }

    /// The lifecycle node that a missing name is most likely a slip for, if any is close.
    pub fn similar_to(&self, name: &str) -> Option<String> {
        let candidates = Vec::from_iter(self.lifecycle_nodes.iter().cloned());
        let nearest = nearest_name(name, &candidates)?;
        (strsim::jaro(bare(name), bare(nearest)) > 0.8).then(|| nearest.to_owned())
    }

    /// The lifecycle nodes, and those that a manager is waiting for.
    pub fn expected_nodes(&self) -> BTreeSet<String> {
        self.lifecycle_nodes
            .iter()
            .chain(self.managers.keys())
            .cloned()
            .collect()
    }
}

/// The names that `by_node` holds for a node.
pub fn of<'a>(by_node: &'a ByNode, node: &str) -> impl Iterator<Item = &'a String> + Clone {
    by_node.get(node).into_iter().flatten()
}

/// A node's name without its namespace.
pub fn bare(node: &str) -> &str {
    node.rsplit('/').next().unwrap_or(node)
}

/// Tools such as this one hide their nodes.
pub fn is_hidden(node: &str) -> bool {
    bare(node).starts_with('_')
}

fn is_nameless(endpoint: &Endpoint) -> bool {
    bare(&endpoint.node) == UNKNOWN_NODE
}

fn of_type<'a>(names: &'a NamesAndTypes, type_name: &'a str) -> impl Iterator<Item = &'a str> {
    let matching = names
        .iter()
        .filter(move |(_, types)| types.iter().any(|other| other == type_name));
    matching.map(|(name, _)| name.as_str())
}

/// The `NODE` of each name of this type that has the form `NODE/leaf`.
fn owners<'a>(
    names: &'a NamesAndTypes,
    leaf: &'a str,
    type_name: &'a str,
) -> impl Iterator<Item = &'a str> {
    of_type(names, type_name)
        .filter_map(move |name| name.strip_suffix(leaf)?.strip_suffix('/'))
        .filter(|node| !node.is_empty())
}
