//! The waits that hooks and tasks share.

use std::{
    fmt,
    future::IntoFuture,
    pin::pin,
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use rclrs::IntoPrimitiveOptions;
use rosidl_runtime_rs::Message;

use super::{WaitError, Waiter};
use crate::{
    parameter::ParameterScope,
    plain::{PlainNode, POLL_PERIOD},
    qos::{self, Side},
    subscription::Inlet,
    Result,
};

/// Waits on the steady clock, under the calling thread's [`Waiter`].
#[derive(Clone, Copy)]
pub(crate) struct Waits<'n>(pub(crate) &'n PlainNode);

fn timed_out(what: impl fmt::Display, waited: Duration) -> WaitError {
    WaitError::TimedOut {
        what: what.to_string(),
        waited,
    }
}

impl Waits<'_> {
    fn poll<T>(
        self,
        timeout: Duration,
        poll: impl FnMut(&Waker) -> Option<T>,
    ) -> Result<Option<T>, WaitError> {
        let platform = self.0.platform();
        Ok(Waiter::block_on(
            &**platform,
            Some(platform.deadline(timeout)),
            poll,
        )?)
    }

    pub(crate) fn sleep(self, duration: Duration) -> Result<(), WaitError> {
        self.poll(duration, |_| None::<()>).map(drop)
    }

    pub(crate) fn until(
        self,
        what: impl fmt::Display,
        timeout: Duration,
        mut condition: impl FnMut() -> bool,
    ) -> Result<(), WaitError> {
        let deadline = self.0.platform().deadline(timeout);
        while !condition() {
            match deadline.saturating_sub(self.0.steady_now()) {
                Duration::ZERO => return Err(timed_out(what, timeout)),
                left => self.sleep(left.min(POLL_PERIOD))?,
            }
        }
        Ok(())
    }

    pub(crate) fn future<F: IntoFuture>(
        self,
        what: impl fmt::Display,
        timeout: Duration,
        future: F,
    ) -> Result<F::Output, WaitError> {
        use std::future::Future as _;
        let mut future = pin!(future.into_future());
        let poll = |waker: &Waker| match future
            .as_mut()
            .poll(&mut std::task::Context::from_waker(waker))
        {
            Poll::Ready(value) => Some(value),
            Poll::Pending => None,
        };
        self.poll(timeout, poll)?
            .ok_or_else(|| timed_out(what, timeout))
    }

    /// Reads through a subscription of its own, so that the node's others keep their samples.
    pub(crate) fn message<'a, T: Message>(
        self,
        options: impl IntoPrimitiveOptions<'a>,
        timeout: Duration,
        mut is_wanted: impl FnMut(&T) -> bool,
    ) -> Result<T> {
        let at =
            self.0
                .endpoint_address(options, Side::Subscriptions, ParameterScope::Configured)?;
        let (topic, qos) = (at.resolved.clone(), at.qos);
        let arrivals = Arc::new(futures::task::AtomicWaker::new());
        let arrived = Arc::clone(&arrivals);
        let mut inlet =
            Inlet::<T>::new(&self.0.identity.wire, at, Arc::new(move || arrived.wake()))?;
        let mut unwanted = 0_u64;
        let found = self.poll(timeout, |waker| {
            arrivals.register(waker);
            let message = inlet.take()?;
            if is_wanted(&message) {
                return Some(message);
            }
            // One message for each look, so that a flood cannot outlast the deadline.
            unwanted += 1;
            waker.wake_by_ref();
            None
        })?;
        found.ok_or_else(|| {
            let obstacle = match unwanted {
                0 => qos::obstacle::<T>(self.0.graph(), &topic, &qos, Side::Publishers)
                    .unwrap_or_else(|| qos::silence(self.0.graph(), &topic, &qos)),
                _ => format!("{unwanted} came, and none was wanted"),
            };
            timed_out(format_args!("a message on {topic}: {obstacle}"), timeout).into()
        })
    }
}
