//! The reconciler's time, which stands still while the manager's own process does.
//!
//! After a pause (SIGSTOP, a debugger, a starved machine) every deadline has passed, yet the
//! heartbeats and replies that met them are still queued. So the clock asks to be woken often, and
//! does not count the time by which a wake-up is late.

use std::time::Duration;

const LONGEST_TICK: Duration = Duration::from_millis(250);

pub(super) struct Clock {
    now: Duration,
    /// The driver's time minus ours.
    skipped: Duration,
    tick: Duration,
    deadline: Option<Duration>,
}

impl Clock {
    pub(super) fn new(start: Duration, bond_timeout: Option<Duration>) -> Self {
        // A pause costs two ticks at most, which leaves a bond three quarters of its time.
        let tick = bond_timeout.map_or(LONGEST_TICK, |timeout| LONGEST_TICK.min(timeout / 8));
        Self {
            now: Duration::ZERO,
            skipped: start,
            tick,
            deadline: None,
        }
    }

    pub(super) fn set(&mut self, driver_time: Duration) {
        let now = driver_time.saturating_sub(self.skipped);
        let counted = self
            .deadline
            .map_or(now, |deadline| now.min(deadline + self.tick));
        self.skipped += now - counted;
        self.now = self.now.max(counted);
    }

    pub(super) fn now(&self) -> Duration {
        self.now
    }

    /// Says whether `time` has come. If not, the driver is asked for a wake-up by then, so no
    /// deadline that the logic depends on can be left out of [`Self::next_deadline`].
    pub(super) fn reached(&mut self, time: Duration) -> bool {
        if time > self.now {
            self.deadline = Some(self.deadline.unwrap_or(self.now + self.tick).min(time));
        }
        time <= self.now
    }

    pub(super) fn forget_deadline(&mut self) {
        self.deadline = None;
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline + self.skipped)
    }
}
