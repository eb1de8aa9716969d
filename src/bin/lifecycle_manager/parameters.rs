//! The manager's ROS parameters. All are read once, at start.

use std::collections::BTreeMap;

use rclrs_lifecycle::{plain::PlainNode, IntoParameterOptions, ParameterType, Result};
use rclrs_lifecycle_manager::config::Settings;

pub(crate) fn declare(node: &PlainNode) -> Result<Settings> {
    let mut dependencies = BTreeMap::new();
    for parameter in node.given_parameters("dependencies") {
        let Some(name) = parameter.strip_prefix("dependencies.") else {
            rclrs_lifecycle::anyhow::bail!(
                "dependencies must hold a list for each node, as in dependencies.planner: [map_server]"
            );
        };
        let needs = read(
            node,
            &parameter,
            "The nodes that this one needs.",
            Vec::new(),
        )?;
        dependencies.insert(name.to_owned(), needs);
    }

    let defaults = Settings::default();
    macro_rules! settings {
        ($($name:ident: $description:literal,)*) => {
            Settings { dependencies, $($name: read(node, stringify!($name), $description, defaults.$name)?),* }
        };
    }
    Ok(settings! {
        node_names: "The nodes to manage, in start-up order.",
        nodes_without_bond: "Nodes that are not expected to send heartbeats.",
        autostart: "Start up once every node has appeared.",
        bond_timeout: "Seconds that an active node may be silent. 0 turns bonds off.",
        bond_heartbeat_period: "Seconds between the manager's heartbeats.",
        attempt_respawn_reconnection: "Bring the group back when a lost node returns.",
        bond_respawn_max_duration: "Seconds that a lost node has to return.",
        respawn_max_attempts: "How many times in a row a node is recovered.",
        respawn_stable_duration: "Seconds that a recovered node must last to start that count again.",
        service_timeout: "Seconds that a node outside a transition has to answer.",
        transition_timeout: "Seconds that one transition may take.",
    })
}

fn read<T: ParameterType>(
    node: &PlainNode,
    name: &str,
    description: &str,
    default: T,
) -> Result<T> {
    Ok(node
        .declare_parameter::<T>(name.description(description).read_only(), default)?
        .get())
}
