//! Decides which edge a node takes. It runs no hook and publishes nothing.
//!
//! A transition is one [`Machine::begin`] or [`Machine::raise`], then [`Machine::conclude`] until the
//! state is primary again.

use crate::{
    state::{Edge, Outcome},
    Cause, Error, Failure, Origin, State, Status, Transition,
};

/// A transition as a peer names it, or as our own code does.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Id(u8),
    Label(&'a str),
}

impl<'a> Request<'a> {
    /// A label decides, even if the id disagrees (rclcpp's `on_change_state`).
    pub(crate) fn from_wire(id: u8, label: &'a str) -> Self {
        if label.is_empty() {
            Self::Id(id)
        } else {
            Self::Label(label)
        }
    }

    /// The transition that this names, if it can start in `state`.
    pub(crate) fn transition_from(self, state: State) -> Option<Transition> {
        Transition::ALL.into_iter().find(|transition| match self {
            Self::Id(id) => transition.id_from(state) == Some(id),
            Self::Label(label) => {
                transition.label() == label && transition.id_from(state).is_some()
            }
        })
    }
}

impl From<Transition> for Request<'_> {
    fn from(transition: Transition) -> Self {
        Self::Label(transition.label())
    }
}

pub(crate) struct Machine {
    status: Status,
    last_primary: State,
    /// An error that the running transition must end in.
    cause: Option<Cause>,
}

impl Machine {
    pub(crate) fn new() -> Self {
        Self {
            status: Status::new(State::Unconfigured),
            last_primary: State::Unconfigured,
            cause: None,
        }
    }

    pub(crate) fn status(&self) -> &Status {
        &self.status
    }

    pub(crate) fn state(&self) -> State {
        self.status.state
    }

    pub(crate) fn has_cause(&self) -> bool {
        self.cause.is_some()
    }

    /// Starts a requested transition, or notes why not.
    pub(crate) fn begin(&mut self, request: Request) -> Result<(Transition, Edge), Failure> {
        let state = self.state();
        if let Some(transition) = request.transition_from(state) {
            return Ok((transition, self.take(transition.label())));
        }
        let asked = match request {
            Request::Id(id) => format!("transition {id}"),
            Request::Label(label) => format!(
                "transition {:?}",
                label.chars().take(64).collect::<String>()
            ),
        };
        let rejection = Failure::rejection(asked, state);
        Err(self.status.rejection.insert(rejection).clone())
    }

    /// Notes an error, and returns the transition that it starts, if the node was at rest.
    ///
    /// No edge leads from a primary state to error processing, so the way is through the transition
    /// that leads down. The first error is the cause; those that follow from it do not replace it.
    pub(crate) fn raise(&mut self, origin: Origin, error: Error) -> Option<(Transition, Edge)> {
        let cause = Cause {
            error,
            origin,
            state: self.last_primary,
        };
        let state = self.state();
        let is_down = matches!(
            state,
            State::Unconfigured | State::Finalized | State::ErrorProcessing
        );
        if self.cause.is_some() || (is_down && !self.status.recovered) {
            if let Some(first) = &mut self.status.failure {
                *first = Failure::new(first.kind, format_args!("{first}; then {cause}"));
            }
            return None;
        }
        self.note(cause.failure());
        let transition = match state {
            _ if is_down => return None,
            State::Active => Some(Transition::Deactivate),
            State::Inactive => Some(Transition::Cleanup),
            _ => None,
        };
        self.cause = Some(cause);
        transition.map(|transition| (transition, self.take(transition.label())))
    }

    /// Leaves a transition state, to error processing if an error was raised meanwhile.
    pub(crate) fn conclude(&mut self, result: Result<(), Failure>) -> (Edge, Option<Cause>) {
        let cause = self.cause.take();
        let outcome = match result {
            _ if cause.is_some() => Outcome::Error,
            Ok(()) => {
                self.status.recovered = true;
                Outcome::Success
            }
            Err(failure) => {
                self.note(failure);
                Outcome::Failure
            }
        };
        (self.take(outcome.label()), cause)
    }

    /// Leaves error processing.
    pub(crate) fn conclude_error_processing(&mut self, outcome: Outcome) -> Edge {
        self.take(outcome.label())
    }

    fn note(&mut self, failure: Failure) {
        self.status.failure = Some(failure);
        self.status.failure_count += 1;
        self.status.recovered = false;
    }

    fn take(&mut self, label: &str) -> Edge {
        let edge = Edge::find(self.state(), label)
            .expect("callers take only edges that leave the current state");
        self.status.state = edge.goal;
        if edge.goal.is_primary() {
            self.last_primary = edge.goal;
        }
        edge
    }
}
