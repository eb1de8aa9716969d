//! The queue through which other threads hand work to an actor.

use std::{
    collections::VecDeque,
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc,
    },
};

use parking_lot::Mutex;

use super::{Bell, Wake};

pub(crate) struct Mailbox<E> {
    /// `None` once closed.
    queue: Mutex<Option<VecDeque<E>>>,
    pub(crate) bell: Arc<Bell>,
}

impl<E: Send + 'static> Mailbox<E> {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            queue: Mutex::new(Some(VecDeque::new())),
            bell: Arc::default(),
        })
    }

    /// Queues an event, or drops it if the mailbox is closed.
    pub(crate) fn post(&self, event: E) {
        if let Some(queue) = &mut *self.queue.lock() {
            queue.push_back(event);
        }
        self.bell.ring();
    }

    pub(crate) fn pop(&self) -> Option<E> {
        self.queue.lock().as_mut()?.pop_front()
    }

    pub(crate) fn close(&self) {
        // Dropped outside the lock, because an event's destructor may post.
        let unread = self.queue.lock().take();
        drop(unread);
        self.bell.ring();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.queue.lock().is_none()
    }

    /// Makes a flag that posts `event()` when raised, so that a flood queues one event, not many.
    pub(crate) fn ready(self: &Arc<Self>, event: impl Fn() -> E + Send + Sync + 'static) -> Ready {
        let queued = Arc::new(AtomicBool::new(false));
        let (mailbox, flag) = (Arc::clone(self), Arc::clone(&queued));
        let wake: Wake = Arc::new(move || {
            if !flag.swap(true, Ordering::AcqRel) {
                mailbox.post(event());
            }
        });
        Ready { queued, wake }
    }
}

/// "This source may have work", queued at most once.
#[derive(Clone)]
pub(crate) struct Ready {
    queued: Arc<AtomicBool>,
    pub(crate) wake: Wake,
}

impl Ready {
    pub(crate) fn raise(&self) {
        (self.wake)();
    }

    /// Call before looking for the work, so that whatever arrives later raises the flag again.
    pub(crate) fn lower(&self) {
        self.queued.swap(false, Ordering::AcqRel);
    }
}
