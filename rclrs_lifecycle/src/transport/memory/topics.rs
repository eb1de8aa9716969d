//! Topics in memory, with DDS's rules for depth, durability and QoS matching.

use std::{
    any::TypeId,
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use rclrs::QoSProfile;
use rosidl_runtime_rs::{Message, RmwMessage};

use super::{read, MemoryNode, Sample, World};
use crate::{
    graph::Endpoint,
    qos,
    transport::{Address, PublisherId, Reader, Wake, Writer},
    Result,
};

#[derive(Default)]
pub(super) struct Topic {
    writers: BTreeMap<u64, Side>,
    readers: BTreeMap<u64, (Side, Wake)>,
    pub(super) broken: bool,
}

/// A publisher with the samples it retains, or a subscription with those it has not taken.
struct Side {
    node: Arc<str>,
    rmw_type: TypeId,
    type_name: &'static str,
    qos: QoSProfile,
    samples: VecDeque<(Arc<dyn Sample>, u64)>,
}

impl Side {
    fn new<T: Message>(node: &MemoryNode, qos: QoSProfile) -> Self {
        let (rmw_type, type_name) = (TypeId::of::<T::RmwMsg>(), T::RmwMsg::TYPE_NAME);
        Self {
            node: Arc::clone(&node.name),
            rmw_type,
            type_name,
            qos,
            samples: VecDeque::new(),
        }
    }

    fn reaches(&self, reader: &Side) -> bool {
        self.rmw_type == reader.rmw_type && qos::mismatch(&self.qos, &reader.qos).is_none()
    }

    fn keep(&mut self, sample: &(Arc<dyn Sample>, u64)) {
        qos::push_within(&mut self.samples, qos::depth(&self.qos), sample.clone());
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint {
            node: self.node.to_string(),
            type_name: self.type_name.into(),
            qos: self.qos,
        }
    }
}

impl Topic {
    pub(super) fn publishers(&self) -> Vec<Endpoint> {
        self.writers.values().map(Side::endpoint).collect()
    }

    pub(super) fn subscriptions(&self) -> Vec<Endpoint> {
        self.readers
            .values()
            .map(|(reader, _)| reader.endpoint())
            .collect()
    }

    pub(super) fn type_names(&self) -> Vec<String> {
        let sides = self
            .writers
            .values()
            .chain(self.readers.values().map(|(reader, _)| reader));
        sides
            .map(|side| side.type_name)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(Into::into)
            .collect()
    }
}

/// One endpoint's place in a topic.
struct Seat {
    world: Arc<World>,
    topic: Arc<Mutex<Topic>>,
    id: u64,
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut topic = self.topic.lock();
        let left = (
            topic.writers.remove(&self.id),
            topic.readers.remove(&self.id),
        );
        drop(topic);
        drop(left);
        self.world.graph_changes.announce();
    }
}

impl MemoryNode {
    fn seat(&self, at: &Address, join: impl FnOnce(&mut Topic, u64)) -> Box<Seat> {
        let seat = Seat {
            world: Arc::clone(&self.world),
            topic: self.world.topic(&at.resolved),
            id: self.world.next_id(),
        };
        join(&mut seat.topic.lock(), seat.id);
        self.world.graph_changes.announce();
        Box::new(seat)
    }

    pub(in crate::transport) fn writer<T: Message>(&self, at: &Address) -> Box<dyn Writer<T>> {
        self.seat(at, |topic, id| {
            drop(topic.writers.insert(id, Side::new::<T>(self, at.qos)))
        })
    }

    pub(in crate::transport) fn reader<T: Message>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Box<dyn Reader<T>> {
        self.seat(at, |topic, id| {
            let mut reader = Side::new::<T>(self, at.qos);
            for writer in topic.writers.values() {
                if qos::is_latched(&reader.qos) && writer.reaches(&reader) {
                    writer.samples.iter().for_each(|sample| reader.keep(sample));
                }
            }
            if !reader.samples.is_empty() {
                wake();
            }
            topic.readers.insert(id, (reader, wake));
        })
    }
}

impl<T: Message> Writer<T> for Seat {
    fn write(&self, message: Cow<'_, T>) -> Result {
        let Topic {
            writers,
            readers,
            broken,
        } = &mut *self.topic.lock();
        anyhow::ensure!(!*broken, "the test has broken this topic");
        let sample: (Arc<dyn Sample>, u64) = (Arc::new(message.into_owned()), self.id);
        let writer = writers
            .get_mut(&self.id)
            .expect("a seat is in its topic until it is dropped");
        for (reader, wake) in readers
            .values_mut()
            .filter(|(reader, _)| writer.reaches(reader))
        {
            reader.keep(&sample);
            wake();
        }
        if qos::is_latched(&writer.qos) {
            writer.keep(&sample);
        }
        Ok(())
    }

    fn matched(&self) -> usize {
        let topic = self.topic.lock();
        topic
            .readers
            .values()
            .filter(|(reader, _)| topic.writers[&self.id].reaches(reader))
            .count()
    }
}

impl<T: Message> Reader<T> for Seat {
    fn take(&mut self) -> Option<(T, PublisherId)> {
        let (sample, writer) = self
            .topic
            .lock()
            .readers
            .get_mut(&self.id)?
            .0
            .samples
            .pop_front()?;
        Some((read(&*sample)?, u128::from(writer).to_be_bytes()))
    }
}
