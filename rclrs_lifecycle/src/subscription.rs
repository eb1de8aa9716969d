//! Subscriptions that call back only while their node is Active, and lose nothing that was latched.

use std::collections::VecDeque;

use rclrs::{QoSHistoryPolicy, QoSProfile};
use rosidl_runtime_rs::Message;

use crate::{
    context::{Entity, EntityId},
    qos,
    transport::{Address, PublisherId, Reader, Wake, Wire},
    Context, Result,
};

/// The middleware counts depth across all publishers, so with less room than this, the samples that
/// several of them have latched would overwrite each other before we could take them.
const LEAST_LATCHED_DEPTH: usize = 100;
/// Bounds what is taken or held at once from a queue without a depth, or from ever new publishers.
const MOST_SAMPLES: usize = 10_000;

/// Names a subscription, for [`Context::destroy_subscription`]. Dropping it changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscription(pub(crate) EntityId);

/// A reader, and the latched samples taken from it that have not been delivered.
pub(crate) struct Inlet<T> {
    reader: Box<dyn Reader<T>>,
    qos: QoSProfile,
    held: VecDeque<(T, PublisherId)>,
}

impl<T: Message> Inlet<T> {
    pub(crate) fn new(wire: &Wire, mut at: Address, wake: Wake) -> Result<Self> {
        let qos = at.qos;
        #[cfg(not(ros_distro = "humble"))]
        anyhow::ensure!(
            qos.durability != rclrs::QoSDurabilityPolicy::BestAvailable,
            "the subscription to {} must be volatile or transient local, not best available: that decides whether its gate keeps samples",
            at.resolved
        );
        if qos::is_latched(&qos) && qos::depth(&qos) < LEAST_LATCHED_DEPTH {
            at.qos = qos.keep_last(LEAST_LATCHED_DEPTH as u32);
        }
        Ok(Self {
            reader: wire.reader(&at, wake)?,
            qos,
            held: VecDeque::new(),
        })
    }

    pub(crate) fn take(&mut self) -> Option<T> {
        if !qos::is_latched(&self.qos) {
            return self.reader.take().map(|(message, _)| message);
        }
        self.hold();
        self.held.pop_front().map(|(message, _)| message)
    }

    pub(crate) fn while_closed(&mut self) {
        // A keep-last queue overwrites itself for free. A full keep-all one would block its publisher.
        if qos::is_latched(&self.qos) {
            self.hold();
        } else if self.qos.history == QoSHistoryPolicy::KeepAll {
            self.discard();
        }
    }

    /// Drops what is volatile, and returns how many latched samples are owed.
    pub(crate) fn open(&mut self) -> usize {
        if qos::is_latched(&self.qos) {
            self.hold();
        } else {
            self.discard();
        }
        self.held.len()
    }

    /// Keeps the last `depth` samples of each publisher.
    fn hold(&mut self) {
        let depth = qos::depth(&self.qos);
        for _ in 0..LEAST_LATCHED_DEPTH.max(depth).min(MOST_SAMPLES) {
            let Some((message, publisher)) = self.reader.take() else {
                return;
            };
            let is_theirs = |(_, from): &(T, PublisherId)| *from == publisher;
            if self.held.len() >= depth
                && self.held.iter().filter(|sample| is_theirs(sample)).count() >= depth
            {
                let oldest = self.held.iter().position(is_theirs);
                self.held.remove(oldest.unwrap_or(0));
            }
            qos::push_within(
                &mut self.held,
                depth.max(MOST_SAMPLES),
                (message, publisher),
            );
        }
    }

    /// Bounded, so that a publisher that is faster than we are cannot hold up an activation.
    fn discard(&mut self) {
        let most = match self.qos.history {
            QoSHistoryPolicy::KeepLast { depth } => depth as usize,
            QoSHistoryPolicy::KeepAll | QoSHistoryPolicy::SystemDefault { .. } => MOST_SAMPLES,
        };
        std::iter::from_fn(|| self.reader.take())
            .take(most)
            .for_each(drop);
    }
}

pub(crate) struct SubscriptionEntity<T, F> {
    pub(crate) inlet: Inlet<T>,
    pub(crate) callback: F,
}

impl<N, T, F> Entity<N> for SubscriptionEntity<T, F>
where
    T: Message,
    F: FnMut(&mut N, &mut Context<N>, T) -> Result,
{
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        let Some(message) = self.inlet.take() else {
            return Ok(false);
        };
        (self.callback)(node, ctx, message).map(|()| true)
    }

    fn while_closed(&mut self) -> bool {
        self.inlet.while_closed();
        false
    }

    fn open(&mut self) -> usize {
        self.inlet.open()
    }
}
