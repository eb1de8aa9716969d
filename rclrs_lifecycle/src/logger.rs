//! A node's log: `/rosout` and the console on ROS, a list on the mock.

use std::{collections::HashMap, fmt, panic::Location, sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::transport::{LogSink, Platform};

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
pub struct Logger {
    /// `None` in a logger that is being throttled.
    sink: Option<LogSink>,
    platform: Arc<dyn Platform>,
    /// When each throttled place in the source last wrote.
    last_written: Arc<Mutex<HashMap<&'static Location<'static>, Duration>>>,
}

impl Logger {
    pub(crate) fn new(sink: LogSink, platform: &Arc<dyn Platform>) -> Self {
        Self {
            sink: Some(sink),
            platform: Arc::clone(platform),
            last_written: Arc::default(),
        }
    }

    /// A logger for one line, which is silent if this place in the source has written for this node
    /// within `period`, on the steady clock: `ctx.logger().throttled(period).warn("no scan")`.
    #[track_caller]
    #[must_use]
    pub fn throttled(&self, period: Duration) -> Self {
        let (place, now) = (Location::caller(), self.platform.steady_now());
        let mut last_written = self.last_written.lock();
        let last = last_written.get(place);
        let mut logger = self.clone();
        if last.is_some_and(|&last| now.saturating_sub(last) < period) {
            logger.sink = None;
        } else {
            last_written.insert(place, now);
        }
        logger
    }

    /// Writes one line.
    pub fn log(&self, level: LogLevel, text: impl fmt::Display) {
        if let Some(sink) = &self.sink {
            sink(level, printable(&text.to_string()));
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_throttled_place_writes_once_a_period() -> crate::Result {
        let (mut ros, period) = (crate::MockExecutor::new(), Duration::from_secs(2));
        let node = ros.add_plain_node("node")?;
        for second in 0..3 {
            node.logger().throttled(period).warn(format!("a{second}"));
            node.logger().throttled(period).warn(format!("b{second}"));
            ros.advance(period / 2);
        }
        let lines: Vec<_> = ros.logs().into_iter().map(|line| line.text).collect();
        assert_eq!(lines, ["a0", "b0", "a2", "b2"]);
        Ok(())
    }
}
