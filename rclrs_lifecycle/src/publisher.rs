//! Publishers that send only while their node is Active.

mod linger;

use std::{borrow::Cow, collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use rclrs::{MessageCow, QoSProfile};
use rosidl_runtime_rs::Message;

pub(crate) use self::linger::{Lingering, DELIVERY_TIME};
use crate::{
    gate::{Gate, Passage},
    plain::{self, PlainNode},
    qos,
    transport::{Address, Writer},
    Result,
};

/// What became of a published message. None of these is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It was handed to the middleware.
    Sent,
    /// The gate is closed and the topic is latched, so it will go out on activation.
    Held,
    /// The gate is closed, or the calling task has been stopped, so it will never go out.
    Dropped,
}

/// A gated publisher. Clones are the same publisher, and work from any thread.
///
/// It leaves the graph when the last clone is dropped or when its scope ends, whichever comes first.
pub struct Publisher<T: Message>(Arc<Shared<T>>);

impl<T: Message> Clone for Publisher<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

struct Shared<T: Message> {
    topic: String,
    qos: QoSProfile,
    gate: Arc<Gate>,
    is_gated: bool,
    lingering: Arc<Lingering>,
    outlet: Mutex<Outlet<T>>,
}

struct Outlet<T: Message> {
    /// `None` once the scope has ended.
    writer: Option<Box<dyn Writer<T>>>,
    held: VecDeque<T>,
    /// Whether the last message came from a teardown hook.
    said_last_words: bool,
}

/// What a node does to its publishers, whatever their types.
pub(crate) trait Managed: Send + Sync {
    /// Waits for a publish in flight.
    fn drain(&self);
    fn send_held(&self) -> Result;
    fn retire(&self);
}

impl<T: Message> Publisher<T> {
    pub(crate) fn new(
        node: &PlainNode,
        at: Address,
        gate: &Arc<Gate>,
        is_gated: bool,
        lingering: &Arc<Lingering>,
    ) -> Result<Self> {
        let writer = lingering
            .reclaim(&at)
            .map_or_else(|| node.identity.wire.writer(&at), Ok)?;
        Ok(Self(Arc::new(Shared {
            topic: at.resolved,
            qos: at.qos,
            gate: Arc::clone(gate),
            is_gated,
            lingering: Arc::clone(lingering),
            outlet: Mutex::new(Outlet {
                writer: Some(writer),
                held: VecDeque::new(),
                said_last_words: false,
            }),
        })))
    }

    pub(crate) fn managed(&self) -> std::sync::Weak<dyn Managed> {
        Arc::<Shared<T>>::downgrade(&self.0)
    }

    /// Publishes a message, given by value or by reference, if the gate allows.
    ///
    /// # Errors
    /// If the publisher's scope has ended, or the middleware fails.
    pub fn publish<'a>(&self, message: impl MessageCow<'a, T>) -> Result<Delivery> {
        let shared = &*self.0;
        let mut outlet = shared.outlet.lock();
        let passage = shared.gate.passage();
        match passage {
            Passage::Revoked => return Ok(Delivery::Dropped),
            Passage::Closed if shared.is_gated && outlet.writer.is_some() => {
                if !qos::is_latched(&shared.qos) {
                    return Ok(Delivery::Dropped);
                }
                outlet.hold(&shared.qos, message.into_cow().into_owned());
                return Ok(Delivery::Held);
            }
            _ => {}
        }
        let message = message.into_cow();
        if passage == Passage::LastWords {
            outlet.said_last_words = true;
            // What is held waits for an activation, and must not then replace this newer message.
            if !outlet.held.is_empty() {
                outlet.hold(&shared.qos, T::clone(&message));
            }
        } else {
            outlet.send_held(&shared.topic)?;
        }
        outlet.send(&shared.topic, message)?;
        Ok(Delivery::Sent)
    }

    /// The fully qualified topic.
    pub fn topic(&self) -> &str {
        &self.0.topic
    }

    /// How many subscriptions have been matched.
    pub fn subscription_count(&self) -> usize {
        self.0
            .outlet
            .lock()
            .writer
            .as_ref()
            .map_or(0, |writer| writer.matched())
    }
}

impl<T: Message> Outlet<T> {
    fn send(&self, topic: &str, message: Cow<'_, T>) -> Result {
        let Some(writer) = &self.writer else {
            anyhow::bail!(
                "the publisher on {topic} has ended: one made in on_configure lasts until cleanup, and one made later until deactivation"
            );
        };
        plain::write(&**writer, topic, message)
    }

    fn hold(&mut self, qos: &QoSProfile, message: T) {
        qos::push_within(&mut self.held, qos::depth(qos), message);
    }

    fn send_held(&mut self, topic: &str) -> Result {
        while let Some(message) = self.held.front() {
            self.send(topic, Cow::Borrowed(message))?;
            self.held.pop_front();
        }
        Ok(())
    }
}

impl<T: Message> Managed for Shared<T> {
    fn drain(&self) {
        drop(self.outlet.lock());
    }

    fn send_held(&self) -> Result {
        self.outlet.lock().send_held(&self.topic)
    }

    fn retire(&self) {
        let mut outlet = self.outlet.lock();
        outlet.held.clear();
        if let Some(writer) = outlet.writer.take().filter(|_| outlet.said_last_words) {
            self.lingering.keep(&self.topic, self.qos, writer);
        }
    }
}

impl<T: Message> Drop for Shared<T> {
    fn drop(&mut self) {
        self.retire();
    }
}
