//! What a node latches on `~/lifecycle_status`.

use std::fmt;

use ros_env::diagnostic_msgs::msg::{DiagnosticStatus, KeyValue};

use crate::State;

/// Longer reasons are cut, so that neither a peer's label nor a runaway error makes the status large.
const LONGEST_REASON: usize = 2000;

/// The ways in which a request or a node can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// The requested transition does not leave the node's state. No hook ran.
    NotAllowed,
    /// Another transition was running. No hook ran.
    Busy,
    /// The hook failed or refused, and the node did not go through error processing.
    Failed,
    /// An error or a fault led to error processing.
    Error,
    /// User code panicked.
    Panic,
    /// A callback did not return within `stall_timeout`.
    Stall,
}

impl FailureKind {
    const ALL: [Self; 6] = [
        Self::NotAllowed,
        Self::Busy,
        Self::Failed,
        Self::Error,
        Self::Panic,
        Self::Stall,
    ];

    /// The word for it on `~/lifecycle_status`.
    pub fn label(self) -> &'static str {
        match self {
            Self::NotAllowed => "not_allowed",
            Self::Busy => "busy",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Panic => "panic",
            Self::Stall => "stall",
        }
    }
}

/// Something that went wrong, in words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// What kind of failure it was.
    pub kind: FailureKind,
    /// Where and why. Text from another node is unescaped: show it through [`printable`](crate::printable).
    pub reason: String,
}

impl Failure {
    /// A failure whose reason is cut at 2,000 bytes.
    pub fn new(kind: FailureKind, reason: impl fmt::Display) -> Self {
        // A C string on the wire would end at a NUL.
        let mut reason = reason.to_string().replace('\0', r"\0");
        if reason.len() > LONGEST_REASON {
            let end = (0..=LONGEST_REASON).rfind(|&index| reason.is_char_boundary(index));
            reason.replace_range(end.unwrap_or(0).., "...");
        }
        Self { kind, reason }
    }

    /// Why what was `asked` runs no hook in `state`.
    pub(crate) fn rejection(asked: impl fmt::Display, state: State) -> Self {
        if state.is_primary() {
            Self::new(
                FailureKind::NotAllowed,
                format_args!("{asked} is not allowed while {state}"),
            )
        } else {
            Self::new(
                FailureKind::Busy,
                format_args!("{asked} must wait: the node is still {state}"),
            )
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

/// A node's state and what last went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The current state.
    pub state: State,
    /// The last failure of a hook, callback or fault.
    pub failure: Option<Failure>,
    /// How many such failures there have been, which tells a new one from one seen before.
    pub failure_count: u64,
    /// Whether a transition has succeeded since the last failure, or there has been none.
    pub recovered: bool,
    /// The last request that ran no hook. It is kept apart because managers send such requests routinely.
    pub rejection: Option<Failure>,
}

impl Status {
    /// The topic, relative to the node. It is reliable and transient local, with a depth of 1.
    pub const TOPIC: &'static str = "lifecycle_status";

    /// The status of a node to which nothing has happened.
    pub fn new(state: State) -> Self {
        Self {
            state,
            failure: None,
            failure_count: 0,
            recovered: true,
            rejection: None,
        }
    }

    /// Reads a message from `~/lifecycle_status`, or returns `None` if it names no state.
    pub fn from_message(message: &DiagnosticStatus) -> Option<Self> {
        let value = |key: &str| {
            message
                .values
                .iter()
                .find(|pair| pair.key == key)
                .map(|pair| pair.value.as_str())
        };
        let failure = |kind_key, reason_key| {
            let kind = FailureKind::ALL
                .into_iter()
                .find(|kind| Some(kind.label()) == value(kind_key))?;
            Some(Failure::new(kind, value(reason_key)?))
        };
        Some(Self {
            state: State::from_label(value("state")?)?,
            failure: failure("failure_kind", "failure"),
            failure_count: value("failure_count")
                .and_then(|count| count.parse().ok())
                .unwrap_or(0),
            recovered: message.level == DiagnosticStatus::OK,
            rejection: failure("rejection_kind", "rejection"),
        })
    }

    pub(crate) fn to_message(&self, node: &str) -> DiagnosticStatus {
        let pair = |key: &str, value: &str| KeyValue {
            key: key.into(),
            value: value.into(),
        };
        let mut values = vec![
            pair("state", self.state.label()),
            pair("failure_count", &self.failure_count.to_string()),
        ];
        for (kind_key, key, failure) in [
            ("failure_kind", "failure", &self.failure),
            ("rejection_kind", "rejection", &self.rejection),
        ] {
            if let Some(failure) = failure {
                values.extend([
                    pair(kind_key, failure.kind.label()),
                    pair(key, &failure.reason),
                ]);
            }
        }
        let (level, message) = match self.failure.as_ref().filter(|_| !self.recovered) {
            None => (DiagnosticStatus::OK, self.state.to_string()),
            Some(failure) if failure.kind == FailureKind::Failed => {
                (DiagnosticStatus::WARN, format!("{}: {failure}", self.state))
            }
            Some(failure) => (
                DiagnosticStatus::ERROR,
                format!("{}: {failure}", self.state),
            ),
        };
        DiagnosticStatus {
            level,
            name: node.into(),
            message,
            hardware_id: String::new(),
            values,
        }
    }
}
