//! How a task learns that it should end.

use std::{
    fmt,
    future::IntoFuture,
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc, Weak,
    },
    time::Duration,
};

use rclrs::IntoPrimitiveOptions;
use rosidl_runtime_rs::Message;

use super::Supervisor;
use crate::{
    gate::Role,
    transport::{Bell, Listeners, Wake},
    wait::{Waiter, Waits},
    Clock, Interruption, Logger, Result, WaitError,
};

/// Tells a task to end: its node has left Active, or its goal is canceled or preempted.
///
/// That cuts short every wait here, and any [`Pending::wait`](crate::Pending::wait) on the task's
/// thread. Passing their errors on with `?` then ends the task, and is no fault. Clones are the same token.
#[derive(Clone)]
pub struct StopToken(Arc<Shared>);

struct Shared {
    is_stopped: AtomicBool,
    is_revoked: Arc<AtomicBool>,
    sleepers: Listeners,
    supervisor: Arc<Supervisor>,
    /// Kept alive for whoever was given it as a listener.
    revoke: Wake,
}

impl StopToken {
    pub(super) fn new(supervisor: Arc<Supervisor>) -> Self {
        Self(Arc::new_cyclic(|shared: &Weak<Shared>| {
            let shared = shared.clone();
            Shared {
                is_stopped: AtomicBool::new(false),
                is_revoked: Arc::default(),
                sleepers: Listeners::default(),
                supervisor,
                revoke: Arc::new(move || shared.upgrade().map_or((), |it| Self(it).revoke())),
            }
        }))
    }

    /// Asks the task to end. It can still publish, such as a stop command.
    pub(crate) fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Release);
        self.0.sleepers.announce();
    }

    /// Stops the task and silences it for good.
    pub(crate) fn revoke(&self) {
        self.0.is_revoked.store(true, Ordering::Release);
        self.stop();
    }

    pub(super) fn revoke_at(&self, event: &Listeners) {
        event.listen(&self.0.revoke);
    }

    pub(super) fn is_revoked(&self) -> bool {
        self.0.is_revoked.load(Ordering::Acquire)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// [`check`](Self::check) for the library's own use, which takes no time on the mock.
    pub(super) fn peek(&self) -> Result<(), Interruption> {
        match self.0.is_stopped.load(Ordering::Acquire) {
            true => Err(Interruption::Stopped),
            false => Ok(()),
        }
    }

    /// Runs `body` as this token's task, as far as gates and waits can tell.
    pub(super) fn govern<T>(&self, body: impl FnOnce() -> T) -> T {
        Role::Revocable(Arc::clone(&self.0.is_revoked)).play(|| self.interruptibly(|_| body()))
    }

    /// Gives `body` a wake that has its waits look again.
    fn interruptibly<T>(&self, body: impl FnOnce(&Wake) -> T) -> T {
        let (bell, token) = (Arc::new(Bell::default()), self.clone());
        let waiter = Waiter::new(&bell, move || token.peek().err());
        let ring: Wake = Arc::new(move || bell.ring());
        self.0.sleepers.listen(&ring);
        waiter.play(|| body(&ring))
    }

    /// Works on any thread, not only the task's own.
    fn wait<T, E: From<WaitError>>(
        &self,
        wait: impl FnOnce(Waits, &Wake) -> Result<T, E>,
    ) -> Result<T, E> {
        self.check().map_err(WaitError::from)?;
        let ended = WaitError::from(Interruption::Stopped);
        let node = self.0.supervisor.node().ok_or(ended)?;
        self.interruptibly(|ring| wait(Waits(&node), ring))
    }

    /// Whether the task should end. Cheap enough for an inner loop.
    pub fn is_stopped(&self) -> bool {
        self.check().is_err()
    }

    /// [`is_stopped`](Self::is_stopped) for use with `?`.
    pub fn check(&self) -> Result<(), Interruption> {
        self.clock().platform().count_work();
        self.peek()
    }

    /// The node's clock.
    pub fn clock(&self) -> &Clock {
        self.0.supervisor.clock()
    }

    /// The node's log.
    pub fn logger(&self) -> &Logger {
        &self.0.supervisor.logger
    }

    /// Sleeps in ROS time, which like a timer follows `/clock` under `use_sim_time`. A jump back does
    /// not lengthen the sleep.
    pub fn sleep(&self, duration: Duration) -> Result<(), WaitError> {
        let clock = self.clock();
        let Some(ticks) = clock.ticks() else {
            return self.sleep_steady(duration);
        };
        let (mut left, mut before) = (duration, clock.now());
        self.wait(|_, ring| {
            ticks.listen(ring);
            Waiter::block_on(&**clock.platform(), None, |_| {
                let now = clock.now();
                left = left.saturating_sub(now.saturating_sub(before));
                before = now;
                left.is_zero().then_some(())
            })?;
            Ok(())
        })
    }

    /// Sleeps on the steady clock, also under `use_sim_time`.
    pub fn sleep_steady(&self, duration: Duration) -> Result<(), WaitError> {
        self.wait(|waits, _| waits.sleep(duration))
    }

    /// As [`Context::wait_until`](crate::Context::wait_until).
    pub fn wait_until(
        &self,
        what: impl fmt::Display,
        timeout: Duration,
        condition: impl FnMut() -> bool,
    ) -> Result<(), WaitError> {
        self.wait(|waits, _| waits.until(what, timeout, condition))
    }

    /// As [`Context::wait_for`](crate::Context::wait_for).
    pub fn wait_for<F: IntoFuture>(
        &self,
        what: impl fmt::Display,
        timeout: Duration,
        future: F,
    ) -> Result<F::Output, WaitError> {
        self.wait(|waits, _| waits.future(what, timeout, future))
    }

    /// As [`Context::wait_for_message`](crate::Context::wait_for_message).
    pub fn wait_for_message<'a, T: Message>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
        timeout: Duration,
    ) -> Result<T> {
        self.wait_for_message_that(options, timeout, |_| true)
    }

    /// As [`Context::wait_for_message_that`](crate::Context::wait_for_message_that).
    pub fn wait_for_message_that<'a, T: Message>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
        timeout: Duration,
        is_wanted: impl FnMut(&T) -> bool,
    ) -> Result<T> {
        self.wait(|waits, _| waits.message(options, timeout, is_wanted))
    }
}
