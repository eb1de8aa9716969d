//! When to beat, and whether the manager is still there. It is given the time and sends nothing.

use std::time::Duration;

/// The silence after which a peer is lost, as in Nav2.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

/// Nav2's manager subscribes only after the activate reply, and then waits for a heartbeat. So a young
/// bond beats quickly, and slows down to its period.
pub(super) fn pause_after_beat(age: Duration, period: Duration) -> Duration {
    (age / 4).min(period).max(SHORTEST_PAUSE)
}

/// How a node lost its manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ManagerLoss {
    /// No heartbeat came for 4 s.
    Silent,
    /// The manager ended the bond while the node was Active.
    Left,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum News {
    Formed,
    Restarted,
    Lost(ManagerLoss),
}

/// The manager, as its heartbeats show it. One that has never spoken is waited for without limit.
#[derive(Default)]
pub(super) struct Peer {
    /// Its instance id, and when it will have been silent for too long.
    alive: Option<(String, Duration)>,
}

impl Peer {
    pub(super) fn handle_heartbeat(
        &mut self,
        now: Duration,
        instance: String,
        active: bool,
    ) -> Option<News> {
        let is_known = self.alive.as_ref().map(|(known, _)| *known == instance);
        if !active {
            // A goodbye from an earlier instance says nothing about this one.
            return self
                .alive
                .take_if(|_| is_known == Some(true))
                .map(|_| News::Lost(ManagerLoss::Left));
        }
        self.alive = Some((instance, now + TIMEOUT));
        match is_known {
            None => Some(News::Formed),
            Some(false) => Some(News::Restarted),
            Some(true) => None,
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Duration) -> Option<News> {
        let (_, deadline) = self.alive.as_mut()?;
        if now.checked_sub(*deadline)? > TIMEOUT / 4 {
            // We are late, so it was this process that slept. Its queued heartbeats get a hearing.
            *deadline = now + TIMEOUT / 4;
            return None;
        }
        self.alive = None;
        Some(News::Lost(ManagerLoss::Silent))
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        self.alive.as_ref().map(|&(_, deadline)| deadline)
    }
}
