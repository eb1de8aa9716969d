//! Waiting in a hook.

use std::{fmt, future::IntoFuture, time::Duration};

use rclrs::IntoPrimitiveOptions;
use rosidl_runtime_rs::Message;

use super::{WaitError, Waits};
use crate::{Context, LifecycleNode, Result};

/// Waits hold the node's thread, so none of its callbacks runs meanwhile. They count on the steady clock.
///
/// A signal or a fault cuts them short. In a teardown hook a fault does not, and a signal does after 2 s.
impl<N: LifecycleNode> Context<N> {
    pub(crate) fn waits(&self) -> Waits<'_> {
        Waits(&self.control.lanes.io)
    }

    /// Sleeps on the steady clock, also under `use_sim_time`: a paused simulation must not hold a hook.
    pub fn sleep_steady(&self, duration: Duration) -> Result<(), WaitError> {
        self.waits().sleep(duration)
    }

    /// Waits until `condition` holds, looking every 5 ms. `what` names it in the error.
    pub fn wait_until(
        &self,
        what: impl fmt::Display,
        timeout: Duration,
        condition: impl FnMut() -> bool,
    ) -> Result<(), WaitError> {
        self.waits().until(what, timeout, condition)
    }

    /// Waits for a [`Pending`](crate::Pending) or any other future, which is polled on this thread and
    /// dropped at the deadline. `what` names it in the error.
    pub fn wait_for<F: IntoFuture>(
        &self,
        what: impl fmt::Display,
        timeout: Duration,
        future: F,
    ) -> Result<F::Output, WaitError> {
        self.waits().future(what, timeout, future)
    }

    /// Returns the next message on a topic, or a latched one, whatever the node's state.
    ///
    /// The node's subscriptions to that topic lose nothing by it.
    ///
    /// # Errors
    /// A [`WaitError`], which at a timeout says what the graph shows to be in the way; or a bad topic name.
    pub fn wait_for_message<'a, T: Message>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
        timeout: Duration,
    ) -> Result<T> {
        self.wait_for_message_that(options, timeout, |_| true)
    }

    /// Like [`wait_for_message`](Self::wait_for_message), but shows each message to `is_wanted` until
    /// that returns true.
    pub fn wait_for_message_that<'a, T: Message>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
        timeout: Duration,
        is_wanted: impl FnMut(&T) -> bool,
    ) -> Result<T> {
        self.waits().message(options, timeout, is_wanted)
    }
}
