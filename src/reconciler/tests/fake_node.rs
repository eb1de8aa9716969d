//! A lifecycle node as the manager sees it, in the manner of each client library.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use rclrs_lifecycle::{State, Transition};

use crate::reconciler::{Observation, RequestId};

pub(super) const BEAT_PERIOD: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Answers during its hooks, has a bond and publishes a status.
    Rust,
    /// Answers nothing during its hooks, and has a bond.
    Cpp,
    /// Answers nothing during its hooks, and has no bond.
    Python,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Success,
    Refusal,
    Error,
    FatalError,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Request {
    Get(RequestId),
    /// With no id, it comes from someone other than the manager.
    Change(Option<RequestId>, Transition),
}

/// What a node did in one step, for the fleet to carry out.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) sent: Vec<Observation>,
    pub(super) succeeded: Vec<Transition>,
}

struct Hook {
    transition: Transition,
    from: State,
    request: Option<RequestId>,
    ends_at: Duration,
}

pub(super) struct FakeNode {
    pub(super) kind: Kind,
    pub(super) state: State,
    pub(super) alive: bool,
    pub(super) frozen: bool,
    /// DDS lists a killed process until its lease runs out.
    pub(super) listed_until: Duration,
    pub(super) hook_times: HashMap<Transition, Duration>,
    /// What each hook's next runs do. After those it succeeds.
    pub(super) outcomes: HashMap<Transition, VecDeque<Outcome>>,
    pub(super) inbox: VecDeque<Request>,
    pub(super) instance: u32,
    pub(super) next_beat: Option<Duration>,
    hook: Option<Hook>,
    reason: Option<String>,
}

impl FakeNode {
    pub(super) fn new(kind: Kind) -> Self {
        Self {
            kind,
            state: State::Unconfigured,
            alive: true,
            frozen: false,
            listed_until: Duration::MAX,
            hook_times: HashMap::new(),
            outcomes: HashMap::new(),
            inbox: VecDeque::new(),
            instance: 0,
            next_beat: None,
            hook: None,
            reason: None,
        }
    }

    pub(super) fn is_running_active(&self) -> bool {
        self.alive && !self.frozen && self.state == State::Active
    }

    pub(super) fn kill(&mut self, listed_until: Duration) {
        (self.alive, self.listed_until, self.state) = (false, listed_until, State::Unconfigured);
        (self.hook, self.next_beat, self.reason) = (None, None, None);
        self.inbox.clear();
    }

    pub(super) fn respawn(&mut self, out: &mut Effects) {
        (self.alive, self.frozen, self.listed_until) = (true, false, Duration::MAX);
        self.publish_status(out);
    }

    pub(super) fn fault(&mut self, reason: &str, outcome: Outcome, out: &mut Effects) {
        self.reason = Some(reason.to_owned());
        self.enter(State::Deactivating, out);
        self.end_bond(out);
        self.process_error(outcome, out);
    }

    /// The replies that it owes go nowhere, because the manager that asked is gone.
    pub(super) fn forget_client(&mut self) {
        self.inbox.retain_mut(|request| match request {
            Request::Get(_) => false,
            Request::Change(id, _) => {
                *id = None;
                true
            }
        });
        if let Some(hook) = &mut self.hook {
            hook.request = None;
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        let hook_end = self.hook.as_ref().map(|hook| hook.ends_at);
        hook_end
            .into_iter()
            .chain(self.next_beat)
            .min()
            .filter(|_| !self.frozen)
    }

    pub(super) fn run(&mut self, now: Duration, out: &mut Effects) {
        while self.alive && !self.frozen {
            if let Some(hook) = self.hook.take_if(|hook| hook.ends_at <= now) {
                self.end_hook(now, hook, out);
            }
            if self.next_beat.is_some_and(|beat| beat <= now) {
                self.next_beat = Some(now + BEAT_PERIOD);
                out.sent
                    .push(Observation::Heartbeat(self.instance.to_string(), true));
            }
            if self.hook.is_some() && self.kind != Kind::Rust {
                return;
            }
            match self.inbox.pop_front() {
                None => return,
                Some(Request::Get(id)) => out.sent.push(Observation::State(id, self.state)),
                Some(Request::Change(id, transition))
                    if transition.id_from(self.state).is_none() =>
                {
                    out.sent
                        .extend(id.map(|id| Observation::Changed(id, false)));
                }
                Some(Request::Change(request, transition)) => {
                    let ends_at = now
                        + self
                            .hook_times
                            .get(&transition)
                            .copied()
                            .unwrap_or_default();
                    self.hook = Some(Hook {
                        transition,
                        from: self.state,
                        request,
                        ends_at,
                    });
                    self.enter(transition.via(), out);
                }
            }
        }
    }

    fn end_hook(&mut self, now: Duration, hook: Hook, out: &mut Effects) {
        let outcome = self
            .outcomes
            .get_mut(&hook.transition)
            .and_then(VecDeque::pop_front);
        let outcome = outcome.unwrap_or(Outcome::Success);
        if outcome != Outcome::Success {
            self.reason = Some(format!("cannot {}", hook.transition));
        }
        if outcome != Outcome::Refusal {
            self.end_bond(out);
        }
        match outcome {
            Outcome::Success => {
                self.enter(hook.transition.goal(), out);
                out.succeeded.push(hook.transition);
            }
            Outcome::Refusal => self.enter(hook.from, out),
            Outcome::Error | Outcome::FatalError => self.process_error(outcome, out),
        }
        if self.state == State::Active && hook.from != State::Active && self.kind != Kind::Python {
            self.instance += 1;
            self.next_beat = Some(if self.kind == Kind::Rust {
                now
            } else {
                now + BEAT_PERIOD
            });
        }
        out.sent.extend(
            hook.request
                .map(|id| Observation::Changed(id, outcome == Outcome::Success)),
        );
    }

    fn process_error(&mut self, outcome: Outcome, out: &mut Effects) {
        self.enter(State::ErrorProcessing, out);
        let fatal = outcome == Outcome::FatalError;
        self.enter(
            if fatal {
                State::Finalized
            } else {
                State::Unconfigured
            },
            out,
        );
    }

    fn end_bond(&mut self, out: &mut Effects) {
        if self.next_beat.take().is_some() {
            out.sent
                .push(Observation::Heartbeat(self.instance.to_string(), false));
        }
    }

    fn enter(&mut self, state: State, out: &mut Effects) {
        out.sent.push(Observation::Event(self.state, state));
        self.state = state;
        if state.is_primary() {
            self.publish_status(out);
        }
    }

    fn publish_status(&self, out: &mut Effects) {
        if self.kind == Kind::Rust {
            out.sent
                .push(Observation::Status(self.state, self.reason.clone()));
        }
    }
}
