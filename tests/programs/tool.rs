//! `lifecycle` with rclpy's nodes and ours.

mod doctor;
mod set;
mod status;
mod watch;

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use rclrs_lifecycle::{prelude::*, NodeHandle, Runtime};

use crate::support::{Domain, Process, PATIENCE};

/// What `on_configure` does.
enum Script {
    Succeed,
    Refuse(&'static str),
    Panic,
    Hang,
}

struct Scripted;

impl LifecycleNode for Scripted {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        match ctx.resource::<Script>()? {
            Script::Succeed => {}
            Script::Refuse(reason) => bail!("{reason}"),
            Script::Panic => panic!("index out of range"),
            Script::Hang => ctx.sleep_steady(Duration::from_secs(3600))?,
        }
        Ok(Self)
    }
}

#[derive(Debug)]
struct Run {
    code: i32,
    out: String,
    err: String,
    /// What Fast DDS logged to standard error, as it may at any start.
    dds_log: String,
}

impl Run {
    /// Whether a line of standard output starts with this, whatever the spacing.
    fn has(&self, start: &str) -> bool {
        self.out.lines().any(|line| {
            Vec::from_iter(line.split_whitespace())
                .join(" ")
                .starts_with(start)
        })
    }
}

/// A domain with nodes in it.
struct Robot {
    runtime: Runtime,
    domain: Domain,
}

impl Robot {
    fn new() -> Self {
        let domain = Domain::claim();
        Self {
            runtime: domain.runtime(),
            domain,
        }
    }

    fn rust(&self, options: impl Into<NodeOptions>, script: Script) -> NodeHandle<Scripted> {
        self.runtime
            .add_node(options.into().resource(script))
            .unwrap()
    }

    /// Starts a node that tries to become Active by itself.
    fn started(&self, options: impl Into<NodeOptions>, script: Script) -> NodeHandle<Scripted> {
        self.rust(options.into().parameter("autostart_node", true), script)
    }

    fn rclpy(&self, nodes: &[&str]) -> Process {
        crate::rclpy_nodes(&self.domain, nodes)
    }

    fn manager(&self, nodes: &str) -> Process {
        let mut command = self.domain.command(env!("CARGO_BIN_EXE_lifecycle_manager"));
        let arguments = format!(
            "--ros-args -p autostart:=true -p service_timeout:=20 -p node_names:=[{nodes}]"
        );
        Process::spawn(command.args(arguments.split(' ')))
    }

    fn tool(&self, arguments: &str) -> Command {
        let mut command = self.domain.command(env!("CARGO_BIN_EXE_lifecycle"));
        command
            .args(arguments.split(' '))
            .env_remove("CLICOLOR_FORCE");
        command
    }

    fn run(&self, arguments: &str) -> Run {
        finish(&mut self.tool(arguments))
    }

    /// Runs the tool with nobody reading its standard output.
    fn run_unread(&self, arguments: &str) -> Run {
        let (_, writer) = std::io::pipe().unwrap();
        finish(self.tool(arguments).stdout(writer))
    }

    /// Runs the tool until it prints all these lines, as the nodes may still be on their way there.
    #[track_caller]
    fn expect(&self, arguments: &str, lines: &[&str]) -> Run {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let run = self.run(arguments);
            match lines.iter().find(|line| !run.has(line)) {
                None => return run,
                Some(line) => assert!(
                    Instant::now() < deadline,
                    "no {line:?} in\n{}{}",
                    run.out,
                    run.err
                ),
            }
        }
    }
}

fn finish(command: &mut Command) -> Run {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let (dds_log, err) = text(output.stderr)
        .split_inclusive('\n')
        .partition(|line| line.contains(" -> Function "));
    Run {
        code: output.status.code().unwrap(),
        out: text(output.stdout),
        err,
        dds_log,
    }
}

#[test]
fn bad_arguments_are_refused_with_the_cause() {
    let robot = Robot::new();
    for (arguments, cause) in [
        (
            "set talker running",
            "possible values: unconfigured, inactive, active, finalized",
        ),
        ("status --timeout nan", "expected a number of seconds"),
        ("watch --duration 1e300", "expected a number of seconds"),
        (
            "status a//b",
            "\"a//b\" is not a valid node name: it has two slashes in a row",
        ),
        (
            "doctor \u{1b}[2J",
            r#""\u{1b}[2J" is not a valid node name"#,
        ),
    ] {
        let run = robot.run(arguments);
        assert!(
            run.code == 2 && run.err.contains(cause) && !run.err.contains('\u{1b}'),
            "{run:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_leaves_the_outcome_as_it_is() {
    let robot = Robot::new();
    let node = robot.rust("driver", Script::Succeed);
    for (arguments, code) in [
        ("status", 1),
        ("set driver active", 0),
        ("status --json", 0),
        ("doctor", 0),
    ] {
        let run = robot.run_unread(&format!("{arguments} --timeout 20"));
        assert_eq!((run.code, &*run.err), (code, ""), "{arguments}");
    }
    assert_eq!(node.state(), State::Active);
    let run = robot.run_unread("watch --duration 60");
    assert_eq!((run.code, run.err.lines().count()), (0, 1), "{run:?}");
}
