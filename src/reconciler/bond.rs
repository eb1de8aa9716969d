//! The manager's side of one node's bond.
//!
//! It never sends `false`: bondcpp takes that from any instance, even a late one meant for an
//! earlier bond, and never beats again.

use std::{collections::VecDeque, time::Duration};

use super::{clock::Clock, Cause};

const REMEMBERED_INSTANCES: usize = 16;

/// What one message on the bond topic means.
#[derive(Debug, PartialEq)]
pub(super) enum News {
    None,
    Formed,
    /// An instance ended or was replaced, but it may belong to an earlier activation.
    Doubtful,
    Broken(Cause),
}

struct Instance {
    id: String,
    ended: bool,
}

pub(super) struct Bond {
    timeout: Duration,
    /// Oldest first. The last is the current one.
    instances: VecDeque<Instance>,
    /// When the last heartbeat came, while the bond is alive.
    last_beat: Option<Duration>,
    /// Whether the manager has activated the node and heard no instance since.
    awaited: bool,
    /// Whether messages of an earlier activation may still be under way.
    leftovers: bool,
    settled_at: Duration,
}

impl Bond {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            instances: VecDeque::new(),
            last_beat: None,
            awaited: false,
            leftovers: false,
            settled_at: Duration::ZERO,
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        self.last_beat.is_some()
    }

    /// Call when asking the node to activate, which starts a new instance.
    pub(super) fn expect_new_instance(&mut self, now: Duration) {
        let unsettled = self.leftovers && now < self.settled_at;
        self.leftovers = unsettled || self.awaited || self.last_beat.take().is_some();
        self.last_beat = None;
        self.awaited = true;
        self.settled_at = Duration::MAX;
    }

    /// Call when the node is found Active. Its time to beat counts from here.
    pub(super) fn start_watching(&mut self, now: Duration) {
        self.settled_at = now + self.timeout;
        self.last_beat = self.last_beat.map(|_| now);
    }

    pub(super) fn handle_message(&mut self, now: Duration, id: String, active: bool) -> News {
        let doubtful = self.leftovers && now < self.settled_at;
        let broken = |cause| {
            if doubtful {
                News::Doubtful
            } else {
                News::Broken(cause)
            }
        };
        let Some(index) = self
            .instances
            .iter()
            .rposition(|instance| instance.id == id)
        else {
            if self.instances.len() == REMEMBERED_INSTANCES {
                self.instances.pop_front();
            }
            if !active {
                self.instances.push_front(Instance { id, ended: true });
                return News::None;
            }
            self.instances.push_back(Instance { id, ended: false });
            self.awaited = false;
            return self
                .last_beat
                .replace(now)
                .map_or(News::Formed, |_| broken(Cause::Restarted));
        };
        let is_current = index + 1 == self.instances.len();
        let instance = &mut self.instances[index];
        if instance.ended {
            return News::None;
        }
        if active {
            return self
                .last_beat
                .replace(now)
                .map_or(News::Formed, |_| News::None);
        }
        instance.ended = true;
        match is_current && self.last_beat.take().is_some() {
            true => broken(Cause::BondEnded),
            false => News::None,
        }
    }

    /// Whether heartbeats have been missing for long enough to ask the node directly.
    pub(super) fn is_late(&self, clock: &mut Clock) -> bool {
        self.last_beat
            .is_none_or(|beat| clock.reached(beat + self.timeout / 4))
    }

    /// Ends the bond if its time is up, and says whether it did.
    pub(super) fn expire(&mut self, clock: &mut Clock) -> bool {
        self.last_beat
            .take_if(|beat| clock.reached(*beat + self.timeout))
            .is_some()
    }
}
