//! `lifecycle`: shows, follows, moves and diagnoses ROS 2 managed nodes from a terminal.

mod bonds;
mod doctor;

mod hearsay;
mod map;
mod observer;
mod output;
mod reach;
mod session;
mod set;
mod sockets;
mod status;
mod survey;
mod timeline;
mod watch;

use std::{ffi::OsString, process::ExitCode, time::Duration};

use clap::Parser;
use rclrs_lifecycle::{anyhow::anyhow, Result};

use crate::session::{Interrupted, Session};

/// More than any wait that is meant, and little enough to add to a clock.
const LONGEST_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

/// Shows, follows, moves and diagnoses ROS 2 managed (lifecycle) nodes, in any language.
#[derive(Parser)]
#[command(
    name = "lifecycle",
    version,
    after_help = "Exit code: 0 if all is well, 1 if a node is not, 2 if the command could not run.\n\
                  Whatever follows --ros-args goes to ROS."
)]
enum Command {
    /// Show each node's state, bond and last failure; succeed if all are Active
    Status(status::Arguments),
    /// Print transitions and bonds as they happen, with how long each hook took
    Watch(watch::Arguments),
    /// Walk a node to a state, from whichever it is in
    Set(set::Arguments),
    /// Say why nodes are not up, and what to try next
    Doctor(doctor::Arguments),
}

#[derive(clap::Args)]
struct Timeout {
    /// How long to wait for a node that is missing or does not answer
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero() && *time <= LONGEST_TIME)
        .ok_or_else(|| "expected a number of seconds above 0 and up to a year, such as 2.5".into())
}

fn start(ros_arguments: impl Iterator<Item = OsString>) -> Result<Session> {
    output::reserve_stdout()?;
    let text = |argument: OsString| {
        argument
            .into_string()
            .map_err(|bad| anyhow!("the argument {bad:?} is not UTF-8"))
    };
    Session::start(ros_arguments.map(text).collect::<Result<_>>()?)
}

/// `result` says whether all is well.
fn exit_code(result: Result<bool>) -> u8 {
    match result {
        Ok(true) => 0,
        Ok(false) => 1,
        Err(error) => match error.downcast_ref() {
            Some(Interrupted(signal)) => 128 + signal,
            None => {
                output::complain(format_args!("{error:#}"));
                2
            }
        },
    }
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let command = Command::parse_from(
        arguments
            .by_ref()
            .take_while(|argument| argument != "--ros-args"),
    );
    let session = match start(arguments) {
        Ok(session) => session,
        Err(error) => return exit_code(Err(error)).into(),
    };
    let code = exit_code(match command {
        Command::Status(arguments) => status::run(&session, &arguments),
        Command::Watch(arguments) => watch::run(&session, &arguments),
        Command::Set(arguments) => set::run(&session, &arguments),
        Command::Doctor(arguments) => doctor::run(&session, &arguments),
    });
    session.end(code)
}
