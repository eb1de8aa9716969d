//! What a tracker makes of each kind of message from its node.

use std::time::Duration;

use rclrs_lifecycle::{State, Transition};

use super::{Setback, Sight, Tracker};
use crate::reconciler::{
    attempt::{retry_gap, Attempt, Verdict},
    recovery::back_off,
    Cause, Io, RequestId,
};

/// How often one command lets a node's hooks raise an error.
const MOST_ERRORS: u32 = 3;
const MOST_OVERDUE_EVENTS: usize = 8;
/// How long a failure waits for the `lifecycle_status` that explains it.
const REASON_DELAY: Duration = Duration::from_millis(200);
/// Longer than DDS keeps trying to deliver to a peer that it cannot reach.
const STRAY_LIFETIME: Duration = Duration::from_secs(30);
/// A request that was doubled on the way follows its twin more closely than a person would.
const COPY_LIFETIME: Duration = Duration::from_secs(2);
/// Looking for a node that is not listed sends nothing, so it can be done often at first.
const SEARCH_GAP: Duration = Duration::from_millis(20);
const QUICK_SEARCHES: u32 = 500;

impl Tracker {
    /// Returns whether that changes anything but the time of the next search.
    pub(in crate::reconciler) fn handle_listed(&mut self, io: &mut Io, listed: bool) -> bool {
        let now = io.clock.now();
        let changed = std::mem::replace(&mut self.listed, listed) != listed;
        if listed {
            (self.probes, self.probe_at) = (1, now + retry_gap(1));
            return changed;
        }
        if self.probes < QUICK_SEARCHES {
            self.probe_at = self.probe_at.min(now + SEARCH_GAP);
            io.clock.reached(self.probe_at);
        }
        // Many nodes exit in their shutdown hook.
        let shutting_down = |a: &Attempt| a.transition == Transition::Shutdown && a.arrived();
        if self.attempt.as_ref().is_some_and(shutting_down) {
            self.believe(io, State::Finalized);
            return true;
        }
        changed
    }

    pub(in crate::reconciler) fn handle_state(&mut self, io: &mut Io, id: RequestId, state: State) {
        if id >= self.fresh_from && state != State::Unknown {
            self.believe(io, state);
            self.fresh_from = self.fresh_from.max(id + 1);
        }
    }

    pub(in crate::reconciler) fn handle_reply(&mut self, io: &Io, id: RequestId, success: bool) {
        let Some(attempt) = self.attempt.as_mut().filter(|a| id >= a.first_request) else {
            return;
        };
        attempt.reply = Some(success);
        self.unanswered_since = None;
        self.ask(io.clock.now());
    }

    pub(in crate::reconciler) fn handle_event(&mut self, io: &mut Io, start: State, goal: State) {
        let now = io.clock.now();
        let ends = !start.is_primary();
        let via = if ends { start } else { goal };
        self.announced = Some(goal);
        self.note_way_out(start);
        self.note_way_out(goal);
        let doubled = self.last_event.replace((start, goal)) == Some((start, goal));
        if doubled || via.is_primary() || start == State::Unknown || goal == State::Unknown {
            return self.ask(now);
        }
        if let Some(index) = self
            .overdue_events
            .iter()
            .position(|overdue| *overdue == via)
        {
            // Probably old news. But the old event may be lost and this one new.
            self.overdue_events.drain(..index + usize::from(ends));
            if goal != self.state {
                self.ask(now);
            }
            return;
        }
        // Events keep their order, so those that this one overtook are lost.
        self.overdue_events.clear();

        let follows_on = match &mut self.attempt {
            Some(attempt) if via == attempt.transition.via() => {
                attempt.saw_start |= !ends;
                attempt.saw_end |= ends;
                attempt.saw_error |= goal == State::ErrorProcessing;
                attempt.saw_start
            }
            // Someone else shuts it down, so it may exit before it answers again.
            Some(attempt) if via == State::ShuttingDown => {
                let is_last = goal == State::Finalized;
                attempt.saw_end |= is_last;
                start == self.state || (is_last && goal == self.state)
            }
            Some(_) => start == State::ErrorProcessing && self.state == start,
            None => {
                let stopped = (start, goal) == (State::Deactivating, State::Inactive);
                self.stopped_by_other |= stopped && self.state != State::Inactive;
                let follows_on = start == self.state;
                if self.sight != Sight::Fresh
                    && (follows_on || (self.sight == Sight::Blind && !ends))
                {
                    // Explains the silence of a node that answers nothing during a hook.
                    self.set_state(now, goal);
                }
                follows_on && self.sight == Sight::Fresh
            }
        };
        if follows_on {
            self.fresh_from = self.next_request;
            (self.probes, self.probe_at) = (1, now + retry_gap(1));
            self.believe(io, goal);
        } else {
            self.ask(now);
        }
    }

    /// Ends the wait for the events of a Finalized node, which may never answer again.
    pub(in crate::reconciler) fn handle_time(&mut self, io: &mut Io) {
        let events_due = self.attempt.as_ref().and_then(|attempt| attempt.events_due);
        if self.state == State::Finalized && events_due.is_some_and(|due| io.clock.reached(due)) {
            self.believe(io, State::Finalized);
        }
    }

    /// Returns the reason if it is a new one.
    pub(in crate::reconciler) fn handle_status(
        &mut self,
        io: &Io,
        state: State,
        reason: Option<String>,
    ) -> Option<&str> {
        // The first that is heard of a restarted node, long before its old bond times out.
        if state.is_primary() && state != self.state && self.attempt.is_none() {
            self.ask(io.clock.now());
        }
        if reason == self.reason {
            return None;
        }
        self.reason_is_new = reason.is_some();
        self.reason = reason;
        self.reason.as_deref()
    }

    fn believe(&mut self, io: &mut Io, state: State) {
        let now = io.clock.now();
        let was_active = matches!(self.state, State::Active | State::Deactivating);
        // After a long silence, an Inactive node is more likely a new process.
        let watched = self.sight != Sight::Blind || self.state == State::Deactivating;
        self.stopped_by_other |=
            was_active && watched && state == State::Inactive && self.attempt.is_none();
        self.set_state(now, state);
        (self.sight, self.listed, self.curious) = (Sight::Fresh, true, false);
        (self.unanswered_since, self.probed_at) = (None, now);
        // A second copy of a request can succeed where the first was refused.
        self.setback
            .take_if(|(setback, _)| setback.transition.map(Transition::goal) == Some(state));

        match self
            .attempt
            .as_mut()
            .map(|attempt| attempt.judge(now, state))
        {
            None | Some(Verdict::Wait) => {}
            Some(Verdict::Resend) => self.send_change(io),
            Some(Verdict::Over) => self.conclude(now, None),
            Some(Verdict::Failed(cause)) => self.conclude(now, Some(cause)),
        }
    }

    fn set_state(&mut self, now: Duration, state: State) {
        if state != self.state {
            self.changed_at = now;
            self.announced.take_if(|announced| *announced != state);
            if self.attempt.is_none() {
                self.busy_since = now;
            }
        }
        self.state = state;
        self.note_way_out(state);
    }

    fn note_way_out(&mut self, state: State) {
        self.way_out = match state {
            State::Active => None,
            State::ErrorProcessing => Some(Cause::Faulted),
            State::ShuttingDown => self.way_out.or(Some(Cause::ShutDown)),
            _ => self.way_out,
        };
    }

    fn conclude(&mut self, now: Duration, failure: Option<Cause>) {
        let Some(attempt) = self.attempt.take() else {
            return;
        };
        let ran = attempt.arrived() || self.state != attempt.from;
        if ran && !attempt.saw_end {
            if self.overdue_events.len() == MOST_OVERDUE_EVENTS {
                self.overdue_events.pop_front();
            }
            self.overdue_events.push_back(attempt.transition.via());
        }
        if attempt.transition == Transition::Activate {
            if attempt.sends > 1 || !ran {
                self.stray_until = now + STRAY_LIFETIME;
            } else if self.state != State::Active {
                self.stray_until = self.stray_until.max(now + COPY_LIFETIME);
            }
        }
        let Some(cause) = failure.filter(|_| !attempt.abandoned) else {
            return;
        };
        // An error may pass, but a failed deactivation leaves nothing to try again.
        if cause == Cause::Errored && attempt.transition != Transition::Deactivate {
            self.errors += 1;
            if self.errors < MOST_ERRORS {
                self.retry_at = now + back_off(self.errors);
                return;
            }
        }
        let setback = Setback {
            transition: Some(attempt.transition),
            cause,
        };
        self.setback = Some((setback, now + REASON_DELAY));
    }
}
