//! Follows the state of one node through lost, late and doubled messages, and moves it a step at a
//! time.
//!
//! Two things are believed: a `get_state` reply that was asked for after the last news, and an
//! event that follows on from what is known. Anything else is only a reason to ask.

mod news;

use std::{collections::VecDeque, time::Duration};

use rclrs_lifecycle::{State, Transition};

use super::{
    attempt::{retry_gap, Attempt, EVENT_DELAY},
    command::Goal,
    Cause, Io, Output, RequestId,
};
use crate::config::Config;

/// The most transitions that one command asks of a node: three rounds of retries and some to spare.
const MOST_STEPS: u32 = 12;
/// How often a request is sent to a node that shows no sign of it, which takes 5 s.
const MOST_SENDS: u32 = 10;
/// How long a silent node delays the stopping of the others.
const BRIEF_SILENCE: Duration = Duration::from_secs(1);

/// How far the recorded state can be relied on.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Fresh,
    /// Good enough to ask for a deactivation, which should not wait for a second look.
    Assumed,
    /// The node has just said goodbye, so whatever it does next is its own doing.
    Leaving,
    Blind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Setback {
    pub(super) transition: Option<Transition>,
    pub(super) cause: Cause,
}

#[derive(Debug, PartialEq)]
pub(super) enum Progress {
    Done,
    Working,
    Failed(Setback),
}

pub(super) struct Tracker {
    node: usize,
    service_timeout: Duration,
    transition_timeout: Duration,

    state: State,
    sight: Sight,
    listed: bool,
    /// When the current transition began, whoever asked for it.
    busy_since: Duration,
    /// Transition states that ended without their event, which may yet come.
    overdue_events: VecDeque<State>,
    last_event: Option<(State, State)>,
    /// Where the last event led, unless an answer has shown another state since.
    announced: Option<State>,
    /// When `state` last changed.
    changed_at: Duration,
    /// `Faulted` or `ShutDown`, if it has been heard of in such a state since it was last Active.
    way_out: Option<Cause>,
    /// Whether it went from Active to Inactive without being asked by us.
    stopped_by_other: bool,
    reason: Option<String>,
    reason_is_new: bool,

    next_request: RequestId,
    /// Replies to earlier requests are out of date.
    fresh_from: RequestId,
    /// Whether a `get_state` is owed even though nothing seems to be going on.
    curious: bool,
    probes: u32,
    probe_at: Duration,
    probed_at: Duration,
    unanswered_since: Option<Duration>,
    patient_from: Duration,
    /// Whether silence is borne for as long as a hook would be, and a request repeated ten times as often.
    is_unhurried: bool,

    attempt: Option<Attempt>,
    steps: u32,
    errors: u32,
    retry_at: Duration,
    /// A failure, and until when it waits for the node's own reason.
    setback: Option<(Setback, Duration)>,
    /// Until when a request to activate, of which nothing was heard, may still arrive.
    stray_until: Duration,
}

impl Tracker {
    pub(super) fn new(node: usize, config: &Config) -> Self {
        Self {
            node,
            service_timeout: config.service_timeout,
            transition_timeout: config.transition_timeout,
            state: State::Unknown,
            sight: Sight::Blind,
            listed: true,
            busy_since: Duration::ZERO,
            overdue_events: VecDeque::new(),
            last_event: None,
            announced: None,
            changed_at: Duration::ZERO,
            way_out: None,
            stopped_by_other: false,
            reason: None,
            reason_is_new: false,
            next_request: 0,
            fresh_from: 0,
            curious: false,
            probes: 0,
            probe_at: Duration::ZERO,
            probed_at: Duration::ZERO,
            unanswered_since: None,
            patient_from: Duration::ZERO,
            is_unhurried: false,
            attempt: None,
            steps: 0,
            errors: 0,
            retry_at: Duration::ZERO,
            setback: None,
            stray_until: Duration::ZERO,
        }
    }

    /// The state that it was last seen in.
    pub(super) fn state(&self) -> State {
        self.state
    }

    /// The primary state that it is known to rest in.
    pub(super) fn settled_state(&self) -> Option<State> {
        let settled = self.sight == Sight::Fresh && self.attempt.is_none();
        (settled && self.state.is_primary()).then_some(self.state)
    }

    /// Whether it rests in a state, and the events that led there have come or had their time.
    pub(super) fn has_come_to_rest(&self, io: &mut Io) -> bool {
        self.settled_state().is_some()
            && (self.announced == Some(self.state)
                || io.clock.reached(self.changed_at + EVENT_DELAY))
    }

    /// Whether it is too silent or too slow for that to be waited for.
    pub(super) fn will_not_come_to_rest(&self, io: &mut Io) -> bool {
        self.settled_state().is_none() && (self.seems_dead(io) || self.obstacle(io).is_some())
    }

    pub(super) fn way_out(&self) -> Option<Cause> {
        self.way_out
    }

    pub(super) fn is_listed(&self) -> bool {
        self.listed
    }

    pub(super) fn was_stopped_by_other(&self) -> bool {
        self.stopped_by_other
    }

    pub(super) fn may_get_stray_activation(&self, now: Duration) -> bool {
        now < self.stray_until
    }

    pub(super) fn forget_stray_activation(&mut self) {
        self.stray_until = Duration::ZERO;
    }

    /// The node's own explanation, unless that is about some earlier trouble.
    pub(super) fn reason_for(&self, cause: Cause) -> Option<&str> {
        let by_hook = matches!(
            cause,
            Cause::Refused | Cause::Errored | Cause::Faulted | Cause::Finalized
        );
        self.reason
            .as_deref()
            .filter(|_| by_hook || self.reason_is_new)
    }

    /// Whether a request has gone unanswered for `limit`.
    pub(super) fn is_silent_for(&self, io: &mut Io, limit: Duration) -> bool {
        self.unanswered_since
            .is_some_and(|since| io.clock.reached(since + limit))
    }

    /// Whether it is silent with no transition to explain that. A hook does not take it off the graph.
    pub(super) fn seems_dead(&self, io: &mut Io) -> bool {
        !(self.listed && self.in_transition()) && self.is_silent_for(io, BRIEF_SILENCE)
    }

    /// Forgets how it last left Active, now that it is there again.
    pub(super) fn mark_healthy(&mut self) {
        (self.stopped_by_other, self.reason_is_new, self.way_out) = (false, false, None);
    }

    /// Forgets earlier failures and goals, to follow a new goal.
    pub(super) fn start_over(&mut self, now: Duration) {
        (self.setback, self.steps, self.errors) = (None, 0, 0);
        (self.retry_at, self.patient_from, self.is_unhurried) = (now, now, false);
        if let Some(attempt) = &mut self.attempt {
            attempt.abandoned = true;
        }
    }

    /// Until the next goal, gives a node that is listed the time that a bad network takes.
    pub(super) fn take_time(&mut self) {
        self.is_unhurried = true;
    }

    /// Starts the time that it has to answer afresh.
    pub(super) fn be_patient(&mut self, now: Duration) {
        self.patient_from = now;
    }

    /// Asks for the state, and counts no goal as met until it comes.
    pub(super) fn look_again(&mut self, now: Duration) {
        if self.sight == Sight::Fresh {
            self.sight = Sight::Assumed;
        }
        self.ask(now);
    }

    /// Asks for the state, and requests nothing until it comes.
    pub(super) fn lose_sight(&mut self, now: Duration) {
        self.sight = Sight::Blind;
        self.ask(now);
    }

    /// The same, for a node that has ended its bond and so was alive a moment ago.
    pub(super) fn await_goodbye(&mut self, now: Duration) {
        self.sight = Sight::Leaving;
        self.ask(now);
    }

    /// Asks for the state at once.
    pub(super) fn ask(&mut self, now: Duration) {
        self.fresh_from = self.next_request;
        (self.curious, self.probes, self.probe_at) = (true, 0, now);
    }

    /// Requests the next transition toward `goal`, if one is due, and returns it.
    pub(super) fn step(&mut self, io: &mut Io, goal: Goal) -> Option<Transition> {
        let transition = goal.next_step(self.state)?;
        let sure_enough = self.sight == Sight::Fresh
            || (self.sight == Sight::Assumed && transition == Transition::Deactivate);
        let busy = self.attempt.is_some() || self.setback.is_some();
        if busy || !sure_enough || !io.clock.reached(self.retry_at) {
            return None;
        }
        if self.steps == MOST_STEPS {
            let setback = Setback {
                transition: Some(transition),
                cause: Cause::Unsettled,
            };
            self.setback = Some((setback, io.clock.now()));
            return None;
        }
        self.steps += 1;
        self.reason_is_new = false;
        self.patient_from = io.clock.now();
        let most_sends = MOST_SENDS * if self.is_unhurried { 10 } else { 1 };
        self.attempt = Some(Attempt::new(
            transition,
            self.state,
            self.next_request,
            most_sends,
        ));
        self.send_change(io);
        Some(transition)
    }

    pub(super) fn progress(&self, io: &mut Io, goal: Goal) -> Progress {
        if let Some((setback, report_at)) = self.setback {
            let explained = self.reason_is_new || io.clock.reached(report_at);
            return if explained {
                Progress::Failed(setback)
            } else {
                Progress::Working
            };
        }
        let transition = self.attempt.as_ref().map(|attempt| attempt.transition);
        let done = match goal {
            Goal::Seen => self.sight == Sight::Fresh,
            // However long our own configure takes, it cannot end in Active.
            Goal::Stopped if transition == Some(Transition::Configure) => self.in_transition(),
            _ => self
                .settled_state()
                .is_some_and(|state| goal.is_met_by(state)),
        };
        if done {
            return Progress::Done;
        }
        let transition = transition.or(goal.next_step(self.state));
        match self.obstacle(io) {
            Some(cause) => Progress::Failed(Setback { transition, cause }),
            None => Progress::Working,
        }
    }

    fn obstacle(&self, io: &mut Io) -> Option<Cause> {
        if self.settled_state() == Some(State::Finalized) {
            return Some(Cause::Finalized);
        }
        let busy = self.attempt.is_some() || self.in_transition();
        let overdue = self.busy_since + self.transition_timeout;
        // A new command looks again before it blames a transition that was overdue already.
        let looked = self.patient_from + self.transition_timeout.min(self.service_timeout);
        if busy && self.listed && io.clock.reached(overdue.max(looked)) {
            return Some(if self.in_transition() {
                Cause::Stuck
            } else {
                Cause::Silent
            });
        }
        // One that has never answered may have been in a hook before we could hear its events.
        let may_be_in_hook =
            !self.state.is_primary() || self.attempt.as_ref().is_some_and(Attempt::may_be_in_hook);
        let (limit, cause) = match (self.listed, may_be_in_hook || self.is_unhurried) {
            (true, true) => (self.transition_timeout, Cause::Silent),
            (true, false) => (self.service_timeout, Cause::Silent),
            (false, _) => (self.service_timeout, Cause::Missing),
        };
        let since = self.unanswered_since?.max(self.patient_from);
        io.clock.reached(since + limit).then_some(cause)
    }

    /// Sends `get_state` if an answer is needed, or `poll_every` after the last one.
    pub(super) fn probe(&mut self, io: &mut Io, poll_every: Option<Duration>) {
        let now = io.clock.now();
        if !self.curious && self.settled_state().is_some() {
            match poll_every {
                Some(period) if io.clock.reached(self.probed_at + period) => self.ask(now),
                _ => return,
            }
        }
        if io.clock.reached(self.probe_at) {
            let id = self.new_request(now);
            io.outputs.push_back(Output::GetState(self.node, id));
            self.probes = self.probes.saturating_add(1);
            (self.probed_at, self.probe_at) = (now, now + retry_gap(self.probes));
            io.clock.reached(self.probe_at);
        }
    }

    fn send_change(&mut self, io: &mut Io) {
        let now = io.clock.now();
        let id = self.new_request(now);
        let Some(attempt) = &mut self.attempt else {
            return;
        };
        attempt.record_send(now);
        io.outputs.push_back(Output::ChangeState(
            self.node,
            id,
            attempt.transition,
            attempt.from,
        ));
        (self.fresh_from, self.busy_since) = (id, now);
        (self.probes, self.probe_at) = (attempt.sends, now + retry_gap(attempt.sends));
    }

    fn new_request(&mut self, now: Duration) -> RequestId {
        self.unanswered_since.get_or_insert(now);
        self.next_request += 1;
        self.next_request - 1
    }

    fn in_transition(&self) -> bool {
        !self.state.is_primary() && self.state != State::Unknown
    }
}
