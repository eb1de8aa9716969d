//! Notices a callback that holds an Active node for too long.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{Control, Exit};
use crate::{plain::Alarm, Origin, State};

/// How long a stalled callback may go on before the node is given up.
const PATIENCE: Duration = Duration::from_secs(30);

/// With a shorter timeout the check would spin, and always find itself too late to judge.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct StallWatch {
    running: Mutex<Option<Running>>,
    next_check: Mutex<Option<Alarm>>,
}

struct Running {
    name: Arc<str>,
    since: Duration,
    /// Set once the callback has been found stalled.
    giving_up: Option<Alarm>,
}

impl Control {
    /// Runs a callback under the watch.
    pub(crate) fn watched<T>(
        &self,
        name: &Arc<str>,
        now: Duration,
        callback: impl FnOnce() -> T,
    ) -> T {
        *self.stall.running.lock() = Some(Running {
            name: Arc::clone(name),
            since: now,
            giving_up: None,
        });
        let result = callback();
        let finished = self.stall.running.lock().take();
        if finished.is_some_and(|running| running.giving_up.is_some()) {
            self.set_exit(None);
        }
        result
    }

    /// Starts the watch when the node comes to rest in Active, and ends it anywhere else.
    pub(super) fn watch_for_stalls(self: &Arc<Self>) {
        let timeout = self.settings.stall_timeout.get();
        if timeout.is_zero() || self.state() != State::Active {
            *self.stall.next_check.lock() = None;
        } else {
            self.check_after(self.lanes.pulse.steady_now(), timeout.max(SHORTEST_TIMEOUT));
        }
    }

    fn check_after(self: &Arc<Self>, since: Duration, timeout: Duration) {
        let (control, due) = (Arc::downgrade(self), since.saturating_add(timeout));
        let check = move || {
            control
                .upgrade()
                .map_or((), |control| control.check(due, timeout))
        };
        *self.stall.next_check.lock() = Some(self.lanes.pulse.post_at(due, check));
    }

    /// Runs on the pulse thread, so it neither logs nor takes the state's lock.
    fn check(self: &Arc<Self>, due: Duration, timeout: Duration) {
        let now = self.lanes.pulse.steady_now();
        let mut running = self.stall.running.lock();
        let Some(callback) = &mut *running else {
            if self.state() == State::Active {
                self.check_after(now, timeout);
            }
            return;
        };
        // If this thread is late too, the whole process was paused, which is not the callback's doing.
        if now.saturating_sub(due) > timeout / 2 {
            callback.since = now;
        }
        if now.saturating_sub(callback.since) < timeout {
            return self.check_after(callback.since, timeout);
        }
        let (control, name) = (Arc::clone(self), callback.name.to_string());
        self.gate.close();
        self.lanes.control.post(move || {
            control.raise(
                Origin::Stall(name),
                anyhow::anyhow!("stalled: it has not returned within {timeout:?} (stall_timeout)"),
            );
        });
        let control = Arc::clone(self);
        callback.giving_up = Some(
            self.lanes
                .control
                .post_at(now + PATIENCE, move || control.give_up()),
        );
        #[cfg(feature = "bond")]
        let _ = self.bond.end();
    }

    fn give_up(&self) {
        if let Some(callback) = self
            .stall
            .running
            .lock()
            .as_ref()
            .filter(|callback| callback.giving_up.is_some())
        {
            self.logger().error(format_args!(
                "{} is still stuck after another {PATIENCE:?}: giving the node up",
                callback.name
            ));
            self.set_exit(Some(Exit::Stuck));
        }
    }
}
