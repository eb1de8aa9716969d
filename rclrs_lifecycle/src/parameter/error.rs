//! What can be wrong with a parameter.

use std::fmt::Display;

/// Why a parameter, a parameter file or a change was refused. A refused change alters nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ParameterError {
    /// The value has the wrong type, is NaN or is out of range.
    #[error("parameter {} is {} ({origin}); expected {expected}", shown(.name), shown(.value))]
    Invalid {
        /// The parameter.
        name: String,
        /// The value that was given.
        value: String,
        /// What would have been accepted.
        expected: String,
        /// Where the value came from, such as a file and line.
        origin: String,
    },
    /// A parameter that has no default was given no value.
    #[error("parameter {} is required and has no value; expected {expected}", shown(.name))]
    Missing {
        /// The parameter.
        name: String,
        /// What would have been accepted.
        expected: String,
    },
    /// Values that are valid one by one were refused by the node's own check, or it could not take them.
    #[error("parameters refused: {reason}")]
    Refused {
        /// Why.
        reason: String,
    },
    /// The parameter cannot change while it is declared.
    #[error("parameter {} is read-only; {remedy}", shown(.name))]
    ReadOnly {
        /// The parameter.
        name: String,
        /// How to give it another value.
        remedy: &'static str,
    },
    /// The node is configured and has no parameter of this name.
    #[error("parameter {} is not declared", shown(.name))]
    NotDeclared {
        /// The name that was asked for.
        name: String,
    },
    /// The name is in use. Clone the first declaration's handle instead.
    #[error("parameter {} is already declared", shown(.name))]
    AlreadyDeclared {
        /// The parameter.
        name: String,
    },
    /// A parameter file, an argument or a name is malformed, or past a limit.
    #[error("{origin}: {problem}")]
    Malformed {
        /// The file and line, or the argument.
        origin: String,
        /// What is wrong there.
        problem: String,
    },
    /// The wait for the node's answer was cut short. The change may still be made.
    #[error("the parameters were sent, but not waited for: {0}")]
    Interrupted(crate::Interruption),
    /// A parameter file could not be read.
    #[error("cannot read parameter file {}: {error}", shown(.path))]
    Unreadable {
        /// The path as it was given.
        path: String,
        /// What the operating system said.
        error: std::io::Error,
    },
}

impl ParameterError {
    pub(super) fn refused(reason: impl Display) -> Self {
        let reason = reason.to_string();
        Self::Refused { reason }
    }

    pub(super) fn malformed(origin: impl Display, problem: impl Display) -> Self {
        Self::Malformed {
            origin: origin.to_string(),
            problem: problem.to_string(),
        }
    }
}

/// Makes text from a user or a peer fit for one line of a log, with nothing in it hidden.
pub(super) fn shown(text: &str) -> String {
    const LONGEST: usize = 300;
    let mut shown = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == LONGEST => return shown + "...",
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}
