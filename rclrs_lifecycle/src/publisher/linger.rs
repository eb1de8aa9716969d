//! Keeps a publisher for a moment after its scope, so that a teardown hook's last message can be resent
//! if it was lost. The transition does not wait for this.

use std::{any::Any, collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rclrs::QoSProfile;
use rosidl_runtime_rs::Message;

use crate::{
    qos,
    transport::{Address, Alarm, Lane, Writer},
};

/// How long a last message is given to arrive.
pub(crate) const DELIVERY_TIME: Duration = Duration::from_millis(200);

pub(crate) struct Lingering {
    lane: Lane,
    by_topic: Mutex<HashMap<String, Vec<Kept>>>,
}

struct Kept {
    writer: Box<dyn Any + Send>,
    qos: QoSProfile,
    until: Duration,
    _alarm: Alarm,
}

impl Lingering {
    pub(crate) fn new(lane: &Lane) -> Arc<Self> {
        Arc::new(Self {
            lane: lane.clone(),
            by_topic: Mutex::default(),
        })
    }

    pub(super) fn keep<T: Message>(
        self: &Arc<Self>,
        topic: &str,
        qos: QoSProfile,
        writer: Box<dyn Writer<T>>,
    ) {
        let until = self.lane.platform().deadline(DELIVERY_TIME);
        let (lingering, expired) = (Arc::clone(self), topic.to_owned());
        let alarm = self.lane.post_at(until, move || {
            drop(lingering.remove(&expired, |kept| kept.until <= until))
        });
        let kept = Kept {
            writer: Box::new(writer),
            qos,
            until,
            _alarm: alarm,
        };
        self.by_topic
            .lock()
            .entry(topic.into())
            .or_default()
            .push(kept);
    }

    /// Hands a lingering writer to its successor, so that a quick reconfigure shows no duplicate.
    ///
    /// A latched one is dropped instead, because its samples belong to the old configuration.
    pub(super) fn reclaim<T: Message>(&self, at: &Address) -> Option<Box<dyn Writer<T>>> {
        let kept = self.remove(&at.resolved, |_| true).into_iter();
        kept.filter(|kept| kept.qos == at.qos && !qos::is_latched(&at.qos))
            .find_map(|kept| kept.writer.downcast().ok())
            .map(|writer| *writer)
    }

    fn remove(&self, topic: &str, is_chosen: impl FnMut(&Kept) -> bool) -> Vec<Kept> {
        let mut by_topic = self.by_topic.lock();
        let (chosen, rest): (Vec<_>, Vec<_>) = by_topic
            .remove(topic)
            .into_iter()
            .flatten()
            .partition(is_chosen);
        if !rest.is_empty() {
            by_topic.insert(topic.into(), rest);
        }
        chosen
    }
}
