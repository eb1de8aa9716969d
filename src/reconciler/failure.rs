//! Says what went wrong with a node, in words for the log and the diagnostics.

use std::fmt;

use rclrs_lifecycle::{printable, LogLevel, State, Transition};

/// What went wrong with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Cause {
    #[error("its lifecycle services cannot be found")]
    Missing,
    #[error("it does not answer")]
    Silent,
    #[error("its transition did not end within transition_timeout")]
    Stuck,
    #[error("its hook refused")]
    Refused,
    #[error("its hook raised an error")]
    Errored,
    #[error("it answers, but does not act on the request")]
    Ignored,
    #[error("something else keeps changing its state")]
    Unsettled,
    #[error("it is finalized, so its process must be restarted")]
    Finalized,
    #[error("it was shut down")]
    ShutDown,
    #[error("no heartbeat came within bond_timeout")]
    BondTimedOut,
    #[error("it broke its bond")]
    BondEnded,
    #[error("it was restarted")]
    Restarted,
    #[error("it left the active state")]
    LeftActive,
    #[error("it went through error processing")]
    Faulted,
    #[error("it was deactivated on purpose, so its dependants wait for RESUME or STARTUP")]
    StoppedOnPurpose,
}

/// A node that is not as it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// Its fully qualified name.
    pub node: String,
    /// The transition that it was asked for, if any.
    pub transition: Option<Transition>,
    /// The state that it was last seen in.
    pub state: State,
    /// What went wrong.
    pub cause: Cause,
    /// Its own explanation, from `~/lifecycle_status`.
    pub reason: Option<String>,
    /// The most similar node that exists, when this one is missing.
    pub nearest: Option<String>,
    /// Why it will not be recovered, once that is decided.
    pub gave_up: Option<String>,
}

impl Failure {
    pub(super) fn level(&self) -> LogLevel {
        let unexplained = self.reason.is_none() && self.gave_up.is_none();
        match (self.cause, self.state) {
            (Cause::StoppedOnPurpose, _) => LogLevel::Warn,
            (Cause::ShutDown, _) if self.reason.is_none() => LogLevel::Warn,
            // So far it looks just like a node that is being stopped on purpose.
            (Cause::LeftActive | Cause::BondEnded, State::Active | State::Deactivating)
                if unexplained =>
            {
                LogLevel::Warn
            }
            _ => LogLevel::Error,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.transition {
            Some(transition) => write!(f, "{} failed to {transition}: {}", self.node, self.cause)?,
            None => write!(f, "{}: {}", self.node, self.cause)?,
        }
        if self.state != State::Unknown {
            write!(f, " (last seen {})", self.state)?;
        }
        // Other processes wrote these two, so control characters are escaped.
        if let Some(reason) = &self.reason {
            write!(f, "; it says: {reason:?}")?;
        }
        if let Some(nearest) = &self.nearest {
            write!(
                f,
                "; the nearest name that exists is {}",
                printable(nearest)
            )?;
        }
        if let Some(why) = &self.gave_up {
            write!(f, "; giving up, because {why}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Failure {}

pub(super) fn join(failures: &[Failure]) -> String {
    Vec::from_iter(failures.iter().map(Failure::to_string)).join(". ")
}
