//! Writes to the terminal: colour only where it can be shown, and nothing that a peer could steer it with.

use std::{fmt::Display, fs::File, io::Write, os::fd::AsFd, sync::OnceLock, time::Duration};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use rclrs_lifecycle::{printable, Result, State};

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Nobody reads our output any more.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct Closed;

struct Report {
    file: File,
    has_colour: bool,
}

static REPORT: OnceLock<Report> = OnceLock::new();

/// Keeps standard output for [`line()`] alone. Fast DDS logs to it, which would corrupt a report.
pub fn reserve_stdout() -> Result {
    let file = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    let has_colour = AutoStream::choice(&file) != ColorChoice::Never;
    REPORT.get_or_init(|| Report { file, has_colour });
    Ok(rustix::stdio::dup2_stdout(std::io::stderr())?)
}

/// Writes one line of styled parts to standard output, with their control characters escaped.
pub fn line(parts: &[(Style, &dyn Display)]) -> Result {
    let report = REPORT.get().expect("`main` reserves it");
    let styled = parts.iter().map(|(style, text)| {
        let style = if report.has_colour { *style } else { PLAIN };
        format!("{style}{}{style:#}", printable(&text.to_string()))
    });
    // One write, so that no log line lands inside it.
    match (&report.file).write_all((styled.collect::<String>() + "\n").as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Err(Closed.into()),
        result => Ok(result?),
    }
}

/// Writes one line to standard error, if that is open.
pub fn complain(text: impl Display) {
    let _ = writeln!(
        std::io::stderr(),
        "lifecycle: {}",
        printable(&text.to_string())
    );
}

/// The result of printing a report, in which a reader that left early is no failure.
pub fn unless_closed(printed: Result) -> Result {
    printed.or_else(|error| {
        if error.is::<Closed>() {
            Ok(())
        } else {
            Err(error)
        }
    })
}

pub fn style_of(state: State) -> Style {
    match state {
        State::Active => GOOD,
        State::Finalized | State::ErrorProcessing | State::Unknown => BAD,
        _ => NOTABLE,
    }
}

/// A duration to about three digits.
pub fn rounded(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds if seconds < 0.01 => format!("{:.1} ms", seconds * 1e3),
        seconds if seconds < 1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{seconds:.1} s"),
    }
}
