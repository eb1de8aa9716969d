//! A node's log: `/rosout` and the console on ROS, a list on the mock.

use std::{fmt, time::Duration};

use crate::transport::LogSink;

/// How serious a log line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    /// Shown only when asked for with `--log-level`.
    Debug,
    /// Ordinary progress.
    Info,
    /// Something to look into.
    Warn,
    /// Something failed.
    Error,
}

/// One line of a mock's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    /// The virtual time since the mock was made.
    pub time: Duration,
    /// The fully qualified name of the node that wrote it.
    pub node: String,
    /// How serious it is.
    pub level: LogLevel,
    /// What it says.
    pub text: String,
}

/// Writes to a node's log, from any thread. Control characters are written escaped.
#[derive(Clone)]
pub struct Logger(LogSink);

impl Logger {
    pub(crate) fn new(sink: LogSink) -> Self {
        Self(sink)
    }

    /// Writes one line.
    pub fn log(&self, level: LogLevel, text: impl fmt::Display) {
        (self.0)(level, printable(&text.to_string()));
    }

    /// Writes one line at [`LogLevel::Debug`].
    pub fn debug(&self, text: impl fmt::Display) {
        self.log(LogLevel::Debug, text);
    }

    /// Writes one line at [`LogLevel::Info`].
    pub fn info(&self, text: impl fmt::Display) {
        self.log(LogLevel::Info, text);
    }

    /// Writes one line at [`LogLevel::Warn`].
    pub fn warn(&self, text: impl fmt::Display) {
        self.log(LogLevel::Warn, text);
    }

    /// Writes one line at [`LogLevel::Error`].
    pub fn error(&self, text: impl fmt::Display) {
        self.log(LogLevel::Error, text);
    }
}

/// Escapes what would let text from a peer forge a log line or steer a terminal.
///
/// ```
/// assert_eq!(rclrs_lifecycle::printable("a\n\u{1b}[2J"), r"a\n\u{1b}[2J");
/// ```
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders_text {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
