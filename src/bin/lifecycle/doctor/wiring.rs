//! Faults between nodes: names in use twice, and endpoints that can never match.
//!
//! Each function looks at what concerns `nodes`, or at everything if there are none.

use std::collections::BTreeSet;

use rclrs_lifecycle::{plain::Graph, qos, Result};

use super::Finding;
use crate::map::{self, Map};

fn concerns(nodes: &[String], node: &String) -> bool {
    nodes.is_empty() || nodes.contains(node)
}

pub fn namesakes<'a>(map: &'a Map, nodes: &'a [String]) -> impl Iterator<Item = Finding> + 'a {
    let shared = map
        .copies
        .iter()
        .filter(|(node, &copies)| copies > 1 && concerns(nodes, node));
    shared.map(|(node, copies)| {
        Finding::problem(
            node,
            "duplicate",
            format!("{copies} nodes have this name, so each request reaches them all and any may answer"),
            "stop the one left from an earlier launch, or rename one with -r __node:=NAME",
        )
    })
}

pub fn mismatches(graph: &dyn Graph, nodes: &[String]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for topic in graph.topics()?.keys() {
        let (publishers, subscriptions) = (graph.publishers(topic)?, graph.subscriptions(topic)?);
        let mut seen = BTreeSet::new();
        for (publisher, subscription) in publishers
            .iter()
            .flat_map(|p| subscriptions.iter().map(move |s| (p, s)))
        {
            let (from, to) = (&publisher.node, &subscription.node);
            if map::is_hidden(from)
                || map::is_hidden(to)
                || !(concerns(nodes, from) || concerns(nodes, to))
            {
                continue;
            }
            let (verdict, next) = if publisher.type_name != subscription.type_name {
                let (sent, expected) = (&publisher.type_name, &subscription.type_name);
                (
                    "type mismatch",
                    format!("{sent} is published and {expected} expected; use one type"),
                )
            } else if let Some(mismatch) = qos::mismatch(&publisher.qos, &subscription.qos) {
                ("QoS mismatch", mismatch.to_string())
            } else {
                continue;
            };
            if seen.insert((from, to)) {
                findings.push(Finding::problem(
                    topic,
                    verdict,
                    format!("nothing that {from} publishes reaches {to}"),
                    next,
                ));
            }
        }
    }
    Ok(findings)
}
