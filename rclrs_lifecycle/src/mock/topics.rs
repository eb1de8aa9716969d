//! How a test publishes and records, and what it is told when nobody is at the other end.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use anyhow::{anyhow, Context as _};
use rclrs::{IntoPrimitiveOptions, QoSProfile};
use rosidl_runtime_rs::Message;

use super::{or_fail, MockExecutor};
use crate::{
    host::Host,
    plain::{PlainNode, PlainPublisher},
    qos::{self, obstacle, Side},
    transport::{memory::Scheduler, Reader},
    Result,
};

/// Collects the messages on a topic, without limit.
pub struct Recorder<T> {
    reader: RefCell<Box<dyn Reader<T>>>,
    topic: String,
    qos: QoSProfile,
    tester: PlainNode,
    scheduler: Rc<Scheduler>,
    host: Rc<Host>,
}

impl<T: Message> Recorder<T> {
    /// Takes the messages that have arrived since the last call, oldest first.
    pub fn take(&self) -> Vec<T> {
        self.scheduler.settle();
        let mut reader = self.reader.borrow_mut();
        std::iter::from_fn(|| reader.take())
            .map(|(message, _)| message)
            .collect()
    }

    /// Takes the messages that have arrived, and returns the newest.
    ///
    /// # Errors
    /// If there is none. The error says why, as far as the graph shows.
    pub fn take_last(&self) -> Result<T> {
        self.take().pop().ok_or_else(|| {
            let obstacle = obstacle::<T>(
                self.tester.graph(),
                &self.topic,
                &self.qos,
                Side::Publishers,
            );
            let obstacle = obstacle
                .unwrap_or_else(|| format!("no message has been published on {}", self.topic));
            anyhow!("{obstacle}{}", states(&self.host))
        })
    }
}

pub(super) fn states(host: &Host) -> String {
    host.controls()
        .iter()
        .map(|node| format!("; the node {} is {}", node.name(), node.state()))
        .collect()
}

impl MockExecutor {
    /// Publishes a message and runs the callbacks that it causes.
    ///
    /// # Panics
    /// If the message can reach no subscription, now or as a latched sample later.
    #[track_caller]
    pub fn publish<'a, T: Message>(&mut self, options: impl IntoPrimitiveOptions<'a>, message: T) {
        or_fail(self.try_publish(options, message));
    }

    /// Like [`publish`](Self::publish), but returns the mistake.
    pub fn try_publish<'a, T: Message>(
        &mut self,
        options: impl IntoPrimitiveOptions<'a>,
        message: T,
    ) -> Result {
        self.publish_burst(options, [message])
    }

    /// Publishes messages faster than any callback can run, so that a subscription's depth decides
    /// which of them it sees.
    pub fn publish_burst<'a, T: Message>(
        &mut self,
        options: impl IntoPrimitiveOptions<'a>,
        messages: impl IntoIterator<Item = T>,
    ) -> Result {
        self.run();
        let options = options.into_primitive_options();
        let at = self.tester.topic_address(options)?;
        let mut publishers = self.publishers.borrow_mut();
        let publisher =
            match publishers.entry((at.resolved.clone(), at.qos, std::any::type_name::<T>())) {
                std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::btree_map::Entry::Vacant(new) => {
                    new.insert(Box::new(self.tester.create_publisher::<T>(options)?))
                }
            };
        let publisher: &PlainPublisher<T> = publisher
            .downcast_ref()
            .context("two message types have one name")?;
        if publisher.subscription_count() == 0 {
            let is_for_later = qos::is_latched(&at.qos)
                && self.tester.graph().subscriptions(&at.resolved)?.is_empty();
            if let Some(obstacle) = obstacle::<T>(
                self.tester.graph(),
                &at.resolved,
                &at.qos,
                Side::Subscriptions,
            )
            .filter(|_| !is_for_later)
            {
                anyhow::bail!("{obstacle}{}", states(&self.host));
            }
        }
        messages
            .into_iter()
            .try_for_each(|message| publisher.publish(message))?;
        self.run();
        Ok(())
    }

    /// Records a topic from now on. By default the recorder matches every publisher; make it
    /// `.transient_local()` to get latched samples from before.
    ///
    /// # Panics
    /// If the topic name is not valid.
    #[track_caller]
    pub fn record<'a, T: Message>(
        &mut self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> Recorder<T> {
        or_fail(self.try_record(options))
    }

    pub(super) fn try_record<'a, T: Message>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> Result<Recorder<T>> {
        let mut options = options.into_primitive_options();
        options
            .history
            .get_or_insert(rclrs::QoSHistoryPolicy::KeepAll);
        options
            .reliability
            .get_or_insert(rclrs::QoSReliabilityPolicy::BestEffort);
        let at = self.tester.topic_address(options)?;
        let reader = RefCell::new(self.tester.identity.wire.reader(&at, Arc::new(|| {}))?);
        Ok(Recorder {
            reader,
            topic: at.resolved,
            qos: at.qos,
            tester: self.tester.clone(),
            scheduler: Rc::clone(&self.scheduler),
            host: Rc::clone(&self.host),
        })
    }

    /// Makes every publish on a topic fail, as a broken middleware would, or work again.
    ///
    /// # Panics
    /// If the topic name is not valid.
    #[track_caller]
    pub fn set_topic_broken(&mut self, topic: &str, is_broken: bool) {
        self.scheduler
            .world
            .set_broken(&or_fail(self.tester.resolve_topic(topic)), is_broken);
    }
}
