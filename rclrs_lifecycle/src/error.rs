//! What hooks and callbacks return, and what `on_error` is told.

use std::{
    fmt,
    panic::{catch_unwind, AssertUnwindSafe},
};

use crate::{Failure, FailureKind, Interruption, State, Transition};

/// Any error, with its chain of causes. It is [`anyhow::Error`], so `?`, `bail!` and `.context()` work.
pub type Error = anyhow::Error;

/// What hooks and callbacks return.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Marks an error as a fault: from any hook it leads to error processing.
///
/// Without it, an `Err` from `on_configure` or `on_activate` only fails the transition.
///
/// ```
/// use rclrs_lifecycle::prelude::*;
///
/// let error = std::fs::File::open("/no/such/device").context(Fault).unwrap_err();
/// assert!(error.is::<Fault>() && error.is::<std::io::Error>());
/// ```
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("fault")]
pub struct Fault;

/// Marks an error from `on_deactivate` or `on_cleanup` as a refusal: the node goes back to where it was.
///
/// Signals, faults and shutdown ignore a refusal. So does a deactivation that has stopped a task, which
/// the node could not get back.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("refused")]
pub struct Refusal;

/// An error with this text, marked as a [`Fault`].
pub fn fault(reason: impl fmt::Display) -> Error {
    Error::msg(reason.to_string()).context(Fault)
}

/// An error with this text, marked as a [`Refusal`].
pub fn refusal(reason: impl fmt::Display) -> Error {
    Error::msg(reason.to_string()).context(Refusal)
}

#[derive(Debug, thiserror::Error)]
#[error("panicked: {0}")]
pub(crate) struct Panicked(String);

/// Runs user code, and turns its panic into an error.
pub(crate) fn guarded<T>(user_code: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(user_code)).unwrap_or_else(|payload| {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        Err(Panicked(text.unwrap_or("with a value that is not text").into()).into())
    })
}

/// Where an error came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The hook of this transition.
    Hook(Transition),
    /// `on_error` itself.
    ErrorHook,
    /// The callback or task with this description, such as `subscription /cmd_vel`.
    Callback(String),
    /// The callback with this description did not return within `stall_timeout`.
    Stall(String),
    /// A call of `raise_fault`.
    Raised,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hook(transition) => write!(f, "on_{transition}"),
            Self::ErrorHook => f.write_str("on_error"),
            Self::Callback(name) | Self::Stall(name) => f.write_str(name),
            Self::Raised => f.write_str("raised fault"),
        }
    }
}

/// Why a node is in error processing.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cause {
    /// The error itself. `error.downcast_ref()` finds its type, and `error.chain()` its causes.
    pub error: Error,
    /// Where it came from.
    pub origin: Origin,
    /// The primary state that the node was in, or had last been in.
    pub state: State,
}

impl Cause {
    pub(crate) fn failure(&self) -> Failure {
        let kind = match self.origin {
            _ if self.error.is::<Panicked>() => FailureKind::Panic,
            Origin::Stall(_) => FailureKind::Stall,
            _ => FailureKind::Error,
        };
        Failure::new(kind, self)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:#}", self.origin, self.error)
    }
}

/// Where `on_error` sends the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// The fault may pass: the node can be configured again.
    Unconfigured,
    /// The fault will not pass.
    Finalized,
}

/// Why a requested transition did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{node} is {state}: {failure}")]
#[non_exhaustive]
pub struct TransitionError {
    /// The node's fully qualified name.
    pub node: String,
    /// The state that the node was left in.
    pub state: State,
    /// What went wrong. With `NotAllowed` and `Busy`, no hook ran.
    pub failure: Failure,
    /// Set if the caller stopped waiting. The transition may then still happen.
    #[source]
    pub interruption: Option<Interruption>,
}
