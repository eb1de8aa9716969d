//! Signals, exit codes and resource use, with the node in a process of its own.

use std::{alloc::System, process::ExitCode, time::Duration};

use cap::Cap;
use rclrs_lifecycle::{plain::PlainNode, prelude::*, GoalStatus, Runtime};

use crate::{
    goals::{count_down_in_a_task, ending, start},
    scripted::{text, texts, Script, Scripted, Text},
    support::{expect, ms, Domain, Inbox, Process, Remote, PATIENCE},
};

const IS_CHILD: &str = "RCLRS_LIFECYCLE_TEST_CHILD";

#[global_allocator]
static RUST_HEAP: Cap<System> = Cap::new(System, usize::MAX);

/// Prints its hooks and says each on `words`. Its environment makes a hook slow, stuck or failing.
fn child_main() -> ExitCode {
    let script = Script::default();
    for hook in [
        "configure",
        "activate",
        "deactivate",
        "cleanup",
        "shutdown",
        "error",
    ] {
        script.on(hook, move |script, ctx| {
            println!("<{hook}>");
            if hook == "configure" {
                *ctx.resource()? = Some(ctx.create_publisher::<Text>("words")?);
                ctx.create_subscription("block", |_, _, _: Text| loop {
                    std::thread::park();
                })?;
                ctx.create_action_server("wait", count_down_in_a_task)?;
            }
            if let Some(words) = ctx.resource::<Option<Publisher<Text>>>()? {
                let _ = words.publish(text(hook));
            }
            match std::env::var(hook).as_deref() {
                Ok("slow") => {
                    // A wait ends when the signal has been seen, and the hook then goes on for a moment.
                    let _ = ctx.sleep_steady(PATIENCE);
                    std::thread::sleep(ms(200));
                }
                Ok("stuck") => std::thread::sleep(PATIENCE * 10),
                Ok("waiting") => drop(ctx.wait_for_message::<Text>("nothing", PATIENCE * 10)?),
                Ok("failing") => {
                    // The journal would count as a leak.
                    drop(script.take_journal());
                    println!("heap bytes {}", RUST_HEAP.allocated());
                    bail!("the brake is broken")
                }
                _ => {}
            }
            Ok(())
        });
    }
    rclrs_lifecycle::run_with(|runtime| {
        if std::env::var_os("goodbye").is_some() {
            runtime
                .add_plain_node("never_leaves")?
                .post(|| std::thread::sleep(PATIENCE * 10));
        }
        if std::env::var_os("lose_thread").is_some() {
            runtime
                .add_plain_node("doomed")?
                .post(|| panic!("a thread is lost"));
        }
        runtime.add_node::<Scripted>(script.options("child").resource(None::<Publisher<Text>>))
    })
}

struct Child {
    process: Process,
    peer: PlainNode,
    _runtime: Runtime,
    #[allow(dead_code, reason = "without prompt discovery it is only held")]
    domain: Domain,
}

impl Child {
    /// Runs this test binary again, where the first test below becomes the node's `main`.
    fn spawn(hooks: &[(&str, &str)], ros_arguments: &[&str]) -> Self {
        let domain = Domain::claim();
        let mut command = domain.command(std::env::current_exe().unwrap());
        command.args([
            "--exact",
            "--nocapture",
            "whole_process::a_signal_in_any_state_runs_the_teardown_and_exits_cleanly",
            "--",
            "--ros-args",
        ]);
        let process = Process::spawn(
            command
                .args(ros_arguments)
                .env(IS_CHILD, "1")
                .envs(hooks.iter().copied()),
        );
        let runtime = domain.runtime();
        Self {
            process,
            peer: runtime
                .add_plain_node(format!("parent{}", domain.id))
                .unwrap(),
            _runtime: runtime,
            domain,
        }
    }

    fn connect(&self, state: State) -> Remote {
        let remote = Remote::connect(&self.peer, "child");
        remote.walk_to(state);
        remote
    }

    fn hooks(&self) -> Vec<String> {
        self.process
            .output()
            .split('<')
            .skip(1)
            .filter_map(|rest| Some(rest.split_once('>')?.0.to_owned()))
            .collect()
    }

    /// The size of the Rust heap in each hook that failed.
    fn heap_bytes(&self) -> Vec<usize> {
        self.process
            .output()
            .lines()
            .filter_map(|line| line.strip_prefix("heap bytes ")?.parse().ok())
            .collect()
    }

    /// A number from `/proc`, such as `Threads`.
    fn status(&self, key: &str, path: impl AsRef<std::path::Path>) -> u64 {
        let status = std::fs::read_to_string(path.as_ref().join("status")).unwrap_or_default();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        line.and_then(|line| line.split_whitespace().next()?.parse().ok())
            .unwrap_or(0)
    }

    fn proc(&self) -> String {
        format!("/proc/{}", self.process.id())
    }
}

#[test]
fn a_signal_in_any_state_runs_the_teardown_and_exits_cleanly() {
    if std::env::var_os(IS_CHILD).is_some() {
        let code = i32::from(child_main() != ExitCode::SUCCESS);
        if std::env::var_os("exit_handler").is_some() {
            std::thread::sleep(PATIENCE * 10);
        }
        std::process::exit(code);
    }
    let cases: [(_, &[_], &[_]); 4] = [
        (State::Unconfigured, &[], &["shutdown"]),
        (State::Inactive, &["configure"], &["shutdown", "cleanup"]),
        (
            State::Active,
            &["configure", "activate"],
            &["deactivate", "shutdown", "cleanup"],
        ),
        (State::Finalized, &["shutdown"], &[]),
    ];
    for (state, before, teardown) in cases {
        for signal in ["INT", "TERM"] {
            let mut child = Child::spawn(&[], &[]);
            let words = Inbox::<Text>::new(&child.peer, "words");
            let remote = child.connect(state);
            let has_publisher = matches!(state, State::Inactive | State::Active);
            expect(&child.peer, "the publisher is discovered", || {
                !has_publisher || !child.peer.graph().publishers("/words").unwrap().is_empty()
            });
            words.take_settled();
            child.process.signal(signal);
            assert_eq!(
                child.process.wait().code(),
                Some(0),
                "{signal} while {state}"
            );
            assert_eq!(child.hooks(), [before, teardown].concat());
            let expected = if has_publisher { teardown } else { &[] };
            expect(&child.peer, "the last words arrive", || {
                let heard = texts(words.peek());
                heard.len() >= expected.len() && heard[heard.len() - expected.len()..] == *expected
            });
            remote.expect_status(|status| status.state == State::Finalized);
        }
    }
}

#[test]
fn a_signal_during_a_hook_waits_for_it_even_if_it_arrives_twice() {
    let mut child = Child::spawn(&[("configure", "slow")], &["-p", "autostart_node:=true"]);
    child.process.expect_output("<configure>");
    child.process.signal("INT");
    assert_eq!(child.process.wait().code(), Some(0));
    assert_eq!(child.hooks(), ["configure", "shutdown", "cleanup"]);

    // Leaving the graph outlasts the time that a second signal gives a teardown.
    let mut child = Child::spawn(&[("goodbye", "stuck")], &[]);
    child.connect(State::Active);
    child.process.signal("INT");
    child.process.expect_output("<deactivate>");
    child.process.signal("TERM");
    assert_eq!(child.process.wait().code(), Some(0));
}

#[test]
fn a_signal_cuts_short_a_hook_that_waits() {
    let mut child = Child::spawn(&[("activate", "waiting")], &["-p", "autostart_node:=true"]);
    child.process.expect_output("<activate>");
    child.process.signal("INT");
    assert_eq!(child.process.wait().code(), Some(0));
    assert_eq!(
        child.hooks(),
        ["configure", "activate", "deactivate", "shutdown", "cleanup"]
    );
}

#[test]
fn a_second_signal_ends_a_stuck_hook() {
    let mut child = Child::spawn(&[("deactivate", "stuck")], &[]);
    let remote = child.connect(State::Active);
    child.process.signal("INT");
    remote.expect_state(State::ShuttingDown);
    child.process.signal("INT");
    assert_eq!(child.process.wait().code(), Some(130));
}

#[test]
fn a_hang_after_the_teardown_changes_neither_the_exit_nor_its_code() {
    for place in ["goodbye", "exit_handler"] {
        let mut child = Child::spawn(&[(place, "stuck")], &[]);
        child.connect(State::Active);
        child.process.signal("TERM");
        assert_eq!(child.process.wait().code(), Some(0));
        assert_eq!(child.hooks()[2..], ["deactivate", "shutdown", "cleanup"]);
    }
}

#[test]
fn a_failed_teardown_still_finalizes_but_exits_non_zero() {
    let mut child = Child::spawn(&[("deactivate", "failing")], &[]);
    let remote = child.connect(State::Active);
    child.process.signal("TERM");
    assert_eq!(child.process.wait().code(), Some(1));
    assert_eq!(child.hooks()[2..], ["deactivate", "error", "cleanup"]);
    remote.expect_status(|status| status.state == State::Finalized && !status.recovered);
}

#[test]
fn a_callback_that_never_returns_ends_the_process() {
    let mut child = Child::spawn(&[], &["-p", "stall_timeout:=0.5"]);
    let (remote, block) = (
        child.connect(State::Active),
        child.peer.create_publisher("block").unwrap(),
    );
    expect(&child.peer, "the node has left Active", || {
        block.publish(text("")).is_ok() && remote.state() == State::Deactivating
    });
    assert_eq!(child.process.wait_for(PATIENCE * 2).code(), Some(1));
    child
        .process
        .expect_output("subscription /block is still stuck");
}

#[test]
fn the_command_line_names_the_node_or_is_refused_with_a_reason() {
    let child = Child::spawn(
        &[],
        &[
            "-r",
            "__node:=renamed",
            "-r",
            "__ns:=/robot",
            "-r",
            "words:=/remapped",
        ],
    );
    Remote::connect(&child.peer, "/robot/renamed").walk_to(State::Inactive);
    expect(&child.peer, "the topic is remapped", || {
        child.peer.graph().publishers("/remapped").unwrap().len() == 1
    });
    for (arguments, reason) in [
        (["-p", "stall_timeout:=soon"], "stall_timeout"),
        (["--no-such", "flag"], "--no-such"),
        (["-r", "__ns:=/a b"], "/a b"),
    ] {
        let mut child = Child::spawn(&[], &arguments);
        assert_eq!(child.process.wait().code(), Some(1));
        let output = child.process.output();
        assert!(
            output
                .lines()
                .any(|line| line.contains("error: ") && line.contains(reason)),
            "{output}"
        );
    }
}

#[test]
fn a_process_that_loses_one_of_the_librarys_threads_ends() {
    let mut child = Child::spawn(&[("lose_thread", "1")], &[]);
    assert!(!child.process.wait().success());
    child.process.expect_output("a thread is lost");
}

#[test]
fn values_that_would_bring_rclrs_down_are_read_or_refused() {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/beyond_rclrs.yaml");
    let with = |values| {
        std::fs::write(file, format!("/**: {{ros__parameters: {{{values}}}}}")).unwrap();
        Child::spawn(&[], &["--params-file", file])
    };
    with("plugins: []").connect(State::Active);
    let mut child = with("use_sim_time: 'true'");
    assert_eq!(child.process.wait().code(), Some(1));
    child.process.expect_output("its quotes make text");
}

#[cfg(feature = "prompt-discovery")]
#[test]
fn a_new_runtime_finds_a_peer_that_answers_once_and_never_announces_itself() {
    let profile = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/scenarios/quiet_participant.xml"
    );
    let variables = [
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "FASTDDS_DEFAULT_PROFILES_FILE",
    ];
    let child = Child::spawn(&variables.map(|variable| (variable, profile)), &[]);
    child.connect(State::Unconfigured);
    for _ in 0..20 {
        let runtime = child.domain.runtime();
        let remote = Remote::connect(&runtime.add_plain_node("newcomer").unwrap(), "child");
        assert_eq!(remote.state(), State::Unconfigured);
    }
}

/// Counts the Rust heap, where every DDS entity has its owner. Resident memory depends on scheduling:
/// Fast DDS keeps about 11 KiB for each round that a peer is late to acknowledge.
#[test]
fn failed_configures_leak_no_threads_descriptors_or_memory() {
    let child = Child::spawn(&[("configure", "failing")], &[]);
    let remote = child.connect(State::Unconfigured);
    let after = |rounds| {
        let total = child.heap_bytes().len() + rounds;
        (0..rounds).for_each(|_| assert!(!remote.request(Transition::Configure)));
        expect(&child.peer, "every round has reported", || {
            child.heap_bytes().len() == total
        });
        (
            child.status("Threads", child.proc()),
            std::fs::read_dir(child.proc() + "/fd").unwrap().count(),
            // The least, because a single round may count what is still on its way out.
            *child.heap_bytes()[total - 100..].iter().min().unwrap(),
        )
    };
    let (before, after) = (after(100), after(500));
    // A leak would add a thread, a descriptor or at least a word in each round.
    assert!(
        after.0 < before.0 + 10 && after.1 < before.1 + 10 && after.2 < before.2 + 500 * 8,
        "{before:?} grew to {after:?}"
    );
}

/// Counts wake-ups, which unlike CPU time do not depend on the machine.
#[test]
fn the_threads_of_an_idle_node_sleep() {
    for simulated in ["use_sim_time:=false", "use_sim_time:=true"] {
        let child = Child::spawn(&[], &["-p", simulated, "-p", "bond_heartbeat_period:=0"]);
        let switches = || -> u64 {
            let threads = std::fs::read_dir(child.proc() + "/task")
                .unwrap()
                .map(|thread| thread.unwrap().path());
            let is_ours = |name: String| {
                [
                    "child", "control", "io", "pulse", "graph", "qos", "actions", "resend",
                ]
                .contains(&name.trim())
            };
            let ours: Vec<_> = threads
                .filter(|thread| std::fs::read_to_string(thread.join("comm")).is_ok_and(is_ours))
                .collect();
            assert!(ours.len() >= 5);
            ours.iter()
                .map(|thread| {
                    child.status("voluntary_ctxt_switches", thread)
                        + child.status("nonvoluntary_ctxt_switches", thread)
                })
                .sum()
        };
        for state in [
            State::Unconfigured,
            State::Inactive,
            State::Active,
            State::Finalized,
        ] {
            let _remote = child.connect(state);
            if state == State::Active {
                let client = child.peer.create_action_client("wait").unwrap();
                assert_eq!(ending(&start(&client, 0)).0, GoalStatus::Succeeded);
            }
            expect(
                &child.peer,
                &format!("the threads sleep while {state}"),
                || {
                    let before = switches();
                    std::thread::sleep(Duration::from_millis(400));
                    switches() == before
                },
            );
        }
    }
}

#[cfg(feature = "bond")]
#[test]
fn a_paused_process_falls_silent_and_is_not_taken_for_stalled() {
    let child = Child::spawn(&[], &["-p", "stall_timeout:=0.3"]);
    let heartbeats = Inbox::<rclrs_lifecycle::ros_env::bond::msg::Status>::new(&child.peer, "bond");
    let remote = child.connect(State::Active);
    heartbeats.next(1);
    child.process.signal("STOP");
    heartbeats.take_settled();
    child.peer.sleep_steady(ms(1000));
    assert_eq!(heartbeats.take(), []);
    child.process.signal("CONT");
    assert!(heartbeats.next(5).iter().all(|beat| beat.active));
    assert_eq!(remote.state(), State::Active);
}
