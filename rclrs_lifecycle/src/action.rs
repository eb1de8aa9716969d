//! Action servers and clients, built on the library's own services and topics.

mod client;
mod flight;
mod goal;
mod ledger;
mod link;
mod serve;
mod server;
mod wire;

use std::time::Duration;

pub use self::{
    client::{ActionClient, GoalError, GoalEvent, SentGoal},
    goal::{GoalHandle, GoalRequest},
    serve::{ActionServer, PlainActionServer},
};

/// How a goal ended, with its result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GoalOutcome<R> {
    /// The goal was reached.
    Succeeded(R),
    /// The server gave up, was given a newer goal, or left Active.
    Aborted(R),
    /// The server stopped because a client asked it to.
    Canceled(R),
}

impl<R> GoalOutcome<R> {
    /// The result, however the goal ended.
    pub fn into_result(self) -> R {
        self.split().1
    }

    /// The goal's final status.
    pub fn status(&self) -> GoalStatus {
        match self {
            Self::Succeeded(_) => GoalStatus::Succeeded,
            Self::Aborted(_) => GoalStatus::Aborted,
            Self::Canceled(_) => GoalStatus::Canceled,
        }
    }

    fn split(self) -> (GoalStatus, R) {
        let status = self.status();
        let (Self::Succeeded(result) | Self::Aborted(result) | Self::Canceled(result)) = self;
        (status, result)
    }
}

/// Where an accepted goal stands. The numbers are those of `action_msgs/GoalStatus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum GoalStatus {
    /// The server is working on it.
    Executing = 2,
    /// A client has asked for it to be canceled, and the server has yet to end it.
    Canceling = 3,
    /// See [`GoalOutcome::Succeeded`].
    Succeeded = 4,
    /// See [`GoalOutcome::Canceled`].
    Canceled = 5,
    /// See [`GoalOutcome::Aborted`].
    Aborted = 6,
}

/// What a server does with a goal that comes while another is live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WhenBusy {
    /// Accepting the new goal aborts the old one, as Nav2's behaviour trees expect.
    #[default]
    Preempt,
    /// The new goal is rejected.
    Reject,
    /// Both go on.
    RunBoth,
}

/// An action server's name and manner. A plain name converts into it.
#[derive(Clone, Debug)]
pub struct ActionOptions {
    name: String,
    when_busy: WhenBusy,
    result_timeout: Duration,
}

impl ActionOptions {
    /// A server that preempts, and keeps results for 15 minutes.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            when_busy: WhenBusy::default(),
            result_timeout: Duration::from_secs(900),
        }
    }

    /// Sets what happens to a goal that comes while another is live.
    #[must_use]
    pub fn when_busy(self, when_busy: WhenBusy) -> Self {
        Self { when_busy, ..self }
    }

    /// Sets how long, on the steady clock, a client can still ask for a result after its goal has ended.
    #[must_use]
    pub fn result_timeout(self, result_timeout: Duration) -> Self {
        Self {
            result_timeout,
            ..self
        }
    }
}

impl<T: Into<String>> From<T> for ActionOptions {
    fn from(name: T) -> Self {
        Self::new(name)
    }
}
