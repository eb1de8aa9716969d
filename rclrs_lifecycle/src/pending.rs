//! A result that another thread will deliver.

use std::{
    future::Future,
    pin::Pin,
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use parking_lot::Mutex;

use crate::transport::{Bell, Platform};

/// A result on its way. Block on it, or `.await` it on any async runtime.
///
/// Dropping it does not cancel the work. On the mock, blocking runs the nodes and advances time.
pub struct Pending<T> {
    slot: Arc<Mutex<Slot<T>>>,
    platform: Arc<dyn Platform>,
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
        },
    )
}

impl<T> Promise<T> {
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
        let bell = Arc::new(Bell::default());
        let waker = Waker::from(Arc::clone(&bell));
        self.platform
            .block_on(&bell, deadline, || self.take_or_wake(&waker))
    }
}

impl<T> Future for Pending<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut std::task::Context<'_>) -> Poll<T> {
        self.take_or_wake(context.waker())
            .map_or(Poll::Pending, Poll::Ready)
    }
}
