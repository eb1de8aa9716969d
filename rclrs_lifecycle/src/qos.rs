//! Which QoS profiles can talk to each other, and presets for the usual kinds of data.

mod explain;
mod presets;
mod watch;

use std::{collections::VecDeque, fmt, time::Duration};

use rclrs::{
    QoSDurabilityPolicy, QoSDuration, QoSHistoryPolicy, QoSLivelinessPolicy, QoSProfile,
    QoSReliabilityPolicy,
};

pub(crate) use self::explain::{obstacle, silence, Side};
pub use self::presets::Presets;
pub(crate) use self::watch::MismatchWatch;

/// Why a publisher and a subscription will never exchange a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Mismatch {
    /// Best effort is offered and reliable requested.
    Reliability,
    /// Volatile is offered and transient local requested.
    Durability,
    /// The offered deadline is longer than the requested one.
    Deadline,
    /// Automatic liveliness is offered and manual requested.
    Liveliness,
    /// The offered liveliness lease is longer than the requested one.
    Lease,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reliability => "reliability: the publisher is best effort and the subscription reliable; make the publisher reliable or the subscription best effort",
            Self::Durability => "durability: the publisher is volatile and the subscription transient local; make the publisher transient local or the subscription volatile",
            Self::Deadline => "deadline: the publisher's is longer than the subscription's; shorten the publisher's or lengthen the subscription's",
            Self::Liveliness => "liveliness: the publisher is automatic and the subscription manual; make both the same",
            Self::Lease => "liveliness lease: the publisher's is longer than the subscription's; shorten the publisher's or lengthen the subscription's",
        })
    }
}

/// The first policy in which a publisher offers less than a subscription requests.
pub fn mismatch(publisher: &QoSProfile, subscription: &QoSProfile) -> Option<Mismatch> {
    let limit = |duration| match duration {
        QoSDuration::Custom(duration) => duration,
        QoSDuration::SystemDefault | QoSDuration::Infinite => Duration::MAX,
    };
    if publisher.reliability == QoSReliabilityPolicy::BestEffort
        && subscription.reliability == QoSReliabilityPolicy::Reliable
    {
        Some(Mismatch::Reliability)
    } else if publisher.durability == QoSDurabilityPolicy::Volatile && is_latched(subscription) {
        Some(Mismatch::Durability)
    } else if limit(publisher.deadline) > limit(subscription.deadline) {
        Some(Mismatch::Deadline)
    } else if publisher.liveliness != QoSLivelinessPolicy::ManualByTopic
        && subscription.liveliness == QoSLivelinessPolicy::ManualByTopic
    {
        Some(Mismatch::Liveliness)
    } else if limit(publisher.liveliness_lease) > limit(subscription.liveliness_lease) {
        Some(Mismatch::Lease)
    } else {
        None
    }
}

pub(crate) fn is_latched(qos: &QoSProfile) -> bool {
    qos.durability == QoSDurabilityPolicy::TransientLocal
}

/// How many samples a queue with this profile holds.
pub(crate) fn depth(qos: &QoSProfile) -> usize {
    match qos.history {
        QoSHistoryPolicy::KeepLast { depth } | QoSHistoryPolicy::SystemDefault { depth } => {
            depth.max(1) as usize
        }
        QoSHistoryPolicy::KeepAll => usize::MAX,
    }
}

/// Appends to a queue, dropping its oldest item if it is full.
pub(crate) fn push_within<T>(queue: &mut VecDeque<T>, depth: usize, item: T) {
    if queue.len() >= depth {
        queue.pop_front();
    }
    queue.push_back(item);
}
