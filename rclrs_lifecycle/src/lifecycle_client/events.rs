//! The transition events of another node, for as many followers as ask.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    pending::{pending, Promise},
    plain::Alarm,
    qos,
    transport::Lane,
    Pending, TransitionEvent, WaitError,
};

/// A follower that never reads loses the oldest events beyond this many.
const MOST_UNREAD: usize = 10_000;

type Next = Result<TransitionEvent, WaitError>;

#[derive(Default)]
struct Queue {
    unread: VecDeque<TransitionEvent>,
    reader: Option<(Promise<Next>, Alarm)>,
}

/// The transition events of one node, oldest first. It holds the newest 10,000 that have not been read.
pub struct TransitionEvents {
    queue: Arc<Mutex<Queue>>,
    node: String,
    lane: Lane,
}

impl TransitionEvents {
    /// Takes the events that have arrived.
    pub fn take(&mut self) -> Vec<TransitionEvent> {
        self.queue.lock().unread.drain(..).collect()
    }

    /// Takes the next event. If the result is dropped before one comes, no event is lost.
    pub fn next(&mut self, timeout: Duration) -> Pending<Result<TransitionEvent, WaitError>> {
        let what = format!("a transition event of {}", self.node);
        let (promise, next) = pending(
            self.lane.platform(),
            Err(WaitError::TimedOut {
                what,
                waited: timeout,
            }),
        );
        let mut queue = self.queue.lock();
        if let Some(event) = queue.unread.pop_front() {
            promise.keep(Ok(event));
        } else {
            let expiring = Arc::downgrade(&self.queue);
            let expire = move || {
                drop(
                    expiring
                        .upgrade()
                        .and_then(|queue| queue.lock().reader.take()),
                )
            };
            queue.reader = Some((
                promise,
                self.lane
                    .post_at(self.lane.platform().deadline(timeout), expire),
            ));
        }
        next.interruptible(self.lane.bell(), |why| Err(why.into()))
    }
}

#[derive(Default)]
pub(super) struct Followers(Mutex<Vec<Weak<Mutex<Queue>>>>);

impl Followers {
    pub(super) fn add(&self, node: &str, lane: &Lane) -> TransitionEvents {
        let (queue, mut followers) = (Arc::default(), self.0.lock());
        followers.retain(|follower| follower.strong_count() > 0);
        followers.push(Arc::downgrade(&queue));
        TransitionEvents {
            queue,
            node: node.into(),
            lane: lane.clone(),
        }
    }

    pub(super) fn tell(&self, event: TransitionEvent) {
        for queue in self.0.lock().iter().filter_map(Weak::upgrade) {
            let mut queue = queue.lock();
            match queue
                .reader
                .take()
                .filter(|(promise, _)| promise.is_awaited())
            {
                Some((promise, _)) => promise.keep(Ok(event)),
                None => qos::push_within(&mut queue.unread, MOST_UNREAD, event),
            }
        }
    }
}
