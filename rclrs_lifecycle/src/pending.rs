//! A result that another thread will deliver.

use std::{
    future::Future,
    pin::Pin,
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    transport::{Bell, Platform},
    wait::Waiter,
    Interruption,
};

/// A result on its way. Block on it, or `.await` it on any async runtime.
///
/// Dropping it does not cancel the work. On the mock, blocking runs the nodes and advances time.
/// In a hook, callback or task, an [`Interruption`] ends the blocking with an error.
pub struct Pending<T> {
    slot: Arc<Mutex<Slot<T>>>,
    platform: Arc<dyn Platform>,
    if_interrupted: Option<Box<dyn Fn(Interruption) -> T + Send + Sync>>,
    /// The bell of a thread that must be free for the result to come.
    needed_thread: Option<Arc<Bell>>,
}

struct Slot<T> {
    value: Option<T>,
    waker: Option<Waker>,
}

/// The sending half. If it is dropped unused, it delivers the value it was made with.
pub(crate) struct Promise<T> {
    slot: Arc<Mutex<Slot<T>>>,
    value: Option<T>,
}

pub(crate) fn pending<T>(
    platform: &Arc<dyn Platform>,
    if_abandoned: T,
) -> (Promise<T>, Pending<T>) {
    let slot = Arc::new(Mutex::new(Slot {
        value: None,
        waker: None,
    }));
    (
        Promise {
            slot: Arc::clone(&slot),
            value: Some(if_abandoned),
        },
        Pending {
            slot,
            platform: Arc::clone(platform),
            if_interrupted: None,
            needed_thread: None,
        },
    )
}

impl<T> Promise<T> {
    /// Whether the receiving half is still there.
    pub(crate) fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.slot) > 1
    }

    pub(crate) fn keep(mut self, value: T) {
        self.value = Some(value);
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        let mut slot = self.slot.lock();
        slot.value = self.value.take();
        let waker = slot.waker.take();
        drop(slot);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<T> Pending<T> {
    /// Has a blocking wait give `outcome` when it is cut short, or made on the thread that `needed_thread` wakes.
    pub(crate) fn interruptible(
        self,
        needed_thread: &Arc<Bell>,
        outcome: impl Fn(Interruption) -> T + Send + Sync + 'static,
    ) -> Self {
        Self {
            if_interrupted: Some(Box::new(outcome)),
            needed_thread: Some(Arc::clone(needed_thread)),
            ..self
        }
    }

    /// Blocks until the result is there.
    pub fn wait(mut self) -> T {
        self.wait_until(None)
            .expect("a wait without a deadline ends with a value, unless that was taken before")
    }

    /// Blocks until the result is there, or returns `None` after `timeout`.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Option<T> {
        self.wait_until(Some(self.platform.deadline(timeout)))
    }

    /// Takes the result if it is there.
    pub fn try_take(&mut self) -> Option<T> {
        self.slot.lock().value.take()
    }

    /// Takes the result, or else asks for `waker` to be woken when there is one.
    pub(crate) fn take_or_wake(&self, waker: &Waker) -> Option<T> {
        let mut slot = self.slot.lock();
        slot.waker = Some(waker.clone());
        slot.value.take()
    }

    fn wait_until(&mut self, deadline: Option<Duration>) -> Option<T> {
        let poll = |waker: &Waker| self.take_or_wake(waker);
        let Some(if_interrupted) = &self.if_interrupted else {
            let bell = Arc::new(Bell::default());
            let waker = Waker::from(Arc::clone(&bell));
            return self.platform.block_on(&bell, deadline, || poll(&waker));
        };
        if self
            .needed_thread
            .as_ref()
            .is_some_and(Waiter::is_thread_of)
        {
            let value = self.slot.lock().value.take();
            return value.or_else(|| Some(if_interrupted(Interruption::OwnThread)));
        }
        Waiter::block_on(&*self.platform, deadline, poll)
            .unwrap_or_else(|why| Some(if_interrupted(why)))
    }
}

impl<T> Future for Pending<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut std::task::Context<'_>) -> Poll<T> {
        self.take_or_wake(context.waker())
            .map_or(Poll::Pending, Poll::Ready)
    }
}
