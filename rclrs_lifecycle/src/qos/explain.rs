//! Puts into words why a topic carries nothing.

use rclrs::QoSProfile;
use rosidl_runtime_rs::{Message, RmwMessage};

use super::{is_latched, mismatch};
use crate::graph::{Endpoint, Graph};

/// One end of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Publishers,
    Subscriptions,
}

impl Side {
    pub(super) fn of(self, graph: &dyn Graph, topic: &str) -> Vec<Endpoint> {
        match self {
            Self::Publishers => graph.publishers(topic),
            Self::Subscriptions => graph.subscriptions(topic),
        }
        .unwrap_or_default()
    }

    /// Why `peer`, which is on this side, cannot match an endpoint of ours, and how to fix it.
    pub(super) fn conflict(
        self,
        topic: &str,
        peer: &Endpoint,
        type_name: &str,
        qos: &QoSProfile,
    ) -> Option<String> {
        let Endpoint {
            node,
            type_name: theirs,
            ..
        } = peer;
        if theirs != type_name {
            return Some(format!(
                "{node} uses {theirs} on {topic}, not {type_name}; give both the same type, or remap one to another topic"
            ));
        }
        let (endpoint, mismatch) = match self {
            Self::Publishers => ("publisher", mismatch(&peer.qos, qos)?),
            Self::Subscriptions => ("subscription", mismatch(qos, &peer.qos)?),
        };
        Some(format!(
            "the {endpoint} of {node} on {topic} differs in {mismatch}"
        ))
    }
}

/// Why no peer on `side` can exchange a `T` with an endpoint that has this QoS, if none can.
pub(crate) fn obstacle<T: Message>(
    graph: &dyn Graph,
    topic: &str,
    ours: &QoSProfile,
    side: Side,
) -> Option<String> {
    let type_name = T::RmwMsg::TYPE_NAME;
    let peers = side.of(graph, topic);
    let conflicts = peers
        .iter()
        .map(|peer| side.conflict(topic, peer, type_name, ours));
    let mut reasons = conflicts.collect::<Option<Vec<_>>>()?;
    if reasons.is_empty() {
        let (absent, verb) = match side {
            Side::Publishers => ("publishes on", "published"),
            Side::Subscriptions => ("subscribes to", "subscribed to"),
        };
        let topics = graph.topics().unwrap_or_default().into_iter();
        let alike: Vec<_> = topics
            .filter(|(name, types)| {
                types.iter().any(|t| t == type_name) && !side.of(graph, name).is_empty()
            })
            .map(|(name, _)| name)
            .collect();
        reasons.push(format!("nothing {absent} {topic}"));
        if !alike.is_empty() {
            reasons.push(format!("{verb} with this type: {}", alike.join(", ")));
        }
    }
    Some(reasons.join("; "))
}

/// What can be said when a publisher matches a subscription with this QoS, and nothing came.
pub(crate) fn silence(graph: &dyn Graph, topic: &str, ours: &QoSProfile) -> String {
    let publishers = Side::Publishers.of(graph, topic);
    match publishers
        .iter()
        .find(|peer| is_latched(&peer.qos) && !is_latched(ours))
    {
        Some(peer) => format!(
            "{} latches it, but only latched_qos() receives what was sent before",
            peer.node
        ),
        None => "it has a publisher, which sent nothing".into(),
    }
}
