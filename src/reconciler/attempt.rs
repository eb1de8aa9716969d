//! One transition of one node, from the first request until its outcome is known.

use std::time::Duration;

use rclrs_lifecycle::{State, Transition};

use super::{Cause, RequestId};

/// How long the events of a transition are waited for, once an answer has overtaken them.
pub(super) const EVENT_DELAY: Duration = Duration::from_millis(100);

/// How long to wait for an answer after asking `times` times. Asks fall at 0, 0.2, 0.5, 1, 1.5 s...
pub(super) fn retry_gap(times: u32) -> Duration {
    Duration::from_millis(match times {
        0 | 1 => 200,
        2 => 300,
        _ => 500,
    })
}

/// What a node's state says about the attempt.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Wait,
    Resend,
    /// It is over. The node may or may not be where the transition leads.
    Over,
    Failed(Cause),
}

pub(super) struct Attempt {
    pub(super) transition: Transition,
    pub(super) from: State,
    pub(super) first_request: RequestId,
    pub(super) sends: u32,
    most_sends: u32,
    pub(super) sent_at: Duration,
    /// The `success` of the latest reply.
    pub(super) reply: Option<bool>,
    /// Whether the event into the transition state has come, and the one out of it.
    pub(super) saw_start: bool,
    pub(super) saw_end: bool,
    pub(super) saw_error: bool,
    /// Until when an answer that overtook the events waits for them.
    pub(super) events_due: Option<Duration>,
    /// Whether whoever wanted it has moved on. It is then followed to its end, but not repeated.
    pub(super) abandoned: bool,
}

impl Attempt {
    pub(super) fn new(
        transition: Transition,
        from: State,
        first_request: RequestId,
        most_sends: u32,
    ) -> Self {
        Self {
            transition,
            from,
            first_request,
            sends: 0,
            most_sends,
            sent_at: Duration::ZERO,
            reply: None,
            saw_start: false,
            saw_end: false,
            saw_error: false,
            events_due: None,
            abandoned: false,
        }
    }

    pub(super) fn record_send(&mut self, now: Duration) {
        self.sends += 1;
        (self.sent_at, self.events_due) = (now, None);
        (self.reply, self.saw_start, self.saw_end) = (None, false, false);
    }

    /// Judges a state that the node was in after the latest reply or event.
    pub(super) fn judge(&mut self, now: Duration, state: State) -> Verdict {
        self.saw_error |= state == State::ErrorProcessing;
        let refused = self.reply == Some(false) || (self.saw_start && self.saw_end);
        match state {
            _ if !state.is_primary() => Verdict::Wait,
            _ if state == self.transition.goal() => Verdict::Over,
            // It was shut down before the request came, which stops it just as well.
            State::Finalized if self.transition == Transition::Deactivate && !self.saw_error => {
                match self.awaits_events(now) {
                    true => Verdict::Wait,
                    false => Verdict::Over,
                }
            }
            State::Finalized => Verdict::Failed(Cause::Finalized),
            State::Unconfigured if self.saw_error => Verdict::Failed(Cause::Errored),
            // An error whose events were lost looks like a restart, and both call for a retry.
            State::Unconfigured if self.transition == Transition::Activate => {
                Verdict::Failed(Cause::Errored)
            }
            // Only the events tell an error from a refusal or a restart.
            State::Unconfigured if self.awaits_events(now) => Verdict::Wait,
            _ if state != self.from => Verdict::Over,
            _ if refused => Verdict::Failed(Cause::Refused),
            // The two services have separate queues, so `get_state` can overtake the request.
            _ if now < self.sent_at + retry_gap(self.sends) => Verdict::Wait,
            _ if self.abandoned => Verdict::Over,
            _ if self.sends >= self.most_sends => Verdict::Failed(Cause::Ignored),
            _ => Verdict::Resend,
        }
    }

    /// Whether the event that ends a failed transition may still come. The first call starts the wait.
    fn awaits_events(&mut self, now: Duration) -> bool {
        (self.arrived() || self.transition == Transition::Deactivate)
            && !self.saw_end
            && self.reply != Some(true)
            && now < *self.events_due.get_or_insert(now + EVENT_DELAY)
    }

    /// Whether the node may be silent because it is running this transition's hook, as C++ and
    /// Python nodes are. A request to stop gets no such credit without a sign that it arrived.
    pub(super) fn may_be_in_hook(&self) -> bool {
        self.reply.is_none() && (self.saw_start || self.transition != Transition::Deactivate)
    }

    /// Whether the node is known to have received a request.
    pub(super) fn arrived(&self) -> bool {
        self.saw_start || self.saw_end || self.reply.is_some()
    }
}
