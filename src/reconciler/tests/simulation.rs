//! Random groups under random commands, with messages dropped, delayed and doubled and nodes killed.

use std::time::Duration;

use fastrand::Rng;
use rclrs_lifecycle::{LogLevel, State, Transition};

use super::{
    fake_node::{Kind, Outcome},
    fleet::{secs, settings, Fleet, LATENCY},
};
use crate::reconciler::{Command, CommandError};

const RUNS: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    /// Messages go astray, but each channel keeps its order. Every command must succeed.
    Network,
    /// Nodes are also killed, frozen or made to fail, and the manager is restarted.
    Nodes,
    /// Messages also overtake each other, which DDS does not allow.
    Disorder,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn random_fleet(rng: &mut Rng, trouble: Trouble) -> Fleet {
    let count = rng.usize(1..=4);
    let has_graph = rng.bool();
    let pairs = (0..count).flat_map(|node| (0..node).map(move |need| (node, need)));
    let needs = Vec::from_iter(pairs.filter(|_| has_graph && rng.bool()));
    let kinds =
        Vec::from_iter((0..count).map(|_| pick(rng, &[Kind::Rust, Kind::Cpp, Kind::Python])));
    let mut fleet = Fleet::new(settings(count, &needs), &kinds);
    for node in 0..count {
        fleet.nodes[node].state = pick(rng, &[State::Unconfigured, State::Inactive]);
        for hook in [
            Transition::Configure,
            Transition::Activate,
            Transition::Deactivate,
        ] {
            fleet.slow(node, hook, pick(rng, &[0.0, 0.0, 0.01, 0.4]));
            if trouble != Trouble::Network && rng.u8(..20) == 0 {
                let outcome = pick(
                    rng,
                    &[Outcome::Refusal, Outcome::Error, Outcome::FatalError],
                );
                let refuses_to_stop = (hook, outcome) == (Transition::Deactivate, Outcome::Refusal);
                fleet.script(
                    node,
                    hook,
                    &[if refuses_to_stop {
                        Outcome::Error
                    } else {
                        outcome
                    }],
                );
            }
        }
    }
    fleet.in_order = trouble != Trouble::Disorder;
    let mut rng = rng.fork();
    fleet.network = Box::new(move |_, _| {
        let copies = pick(&mut rng, &[0, 1, 1, 1, 1, 1, 1, 1, 1, 2]);
        let delay =
            |_| LATENCY + Duration::from_millis(pick(&mut rng, &[0, 0, 0, 0, 0, 1, 5, 30, 400]));
        (0..copies).map(delay).collect()
    });
    fleet
}

fn make_trouble(rng: &mut Rng, fleet: &mut Fleet) {
    let node = rng.usize(..fleet.nodes.len());
    let duration = pick(rng, &[0.0, 0.2, 2.0, 6.0]);
    match rng.u8(..4) {
        0 if fleet.nodes[node].is_running_active() => fleet.fault(node, "fault", Outcome::Error),
        1 => {
            fleet.freeze(node, true);
            fleet.run(duration);
            fleet.freeze(node, false);
        }
        _ => {
            fleet.kill(node);
            fleet.run(duration);
            if rng.u8(..10) > 0 {
                fleet.respawn(node);
            }
        }
    }
}

fn has_reached(command: Command, state: State) -> bool {
    match command {
        Command::Startup | Command::Resume => state == State::Active,
        Command::Pause => state != State::Active,
        Command::Reset | Command::Cleanup => state == State::Unconfigured,
        Command::Configure => matches!(state, State::Inactive | State::Active),
        Command::Shutdown => state == State::Finalized,
    }
}

/// Checks that no node was Active before each node that it needs had been.
fn check_order(fleet: &Fleet) {
    for (index, (_, node, hook)) in fleet.hooks.iter().enumerate() {
        for &need in fleet.config.nodes[*node]
            .needs
            .iter()
            .filter(|_| *hook == Transition::Activate)
        {
            let mut earlier = fleet.hooks[..index]
                .iter()
                .filter(|(_, other, _)| *other == need);
            let was_active = earlier.any(|(.., hook)| *hook == Transition::Activate);
            assert!(was_active, "n{node} was Active before n{need}");
        }
    }
}

fn run_with_healthy_nodes(rng: &mut Rng, fleet: &mut Fleet) {
    for _ in 0..3 {
        let command = pick(
            rng,
            &[
                Command::Startup,
                Command::Startup,
                Command::Pause,
                Command::Reset,
                Command::Configure,
            ],
        );
        let (first, before) = (fleet.hooks.len(), fleet.states());
        assert_eq!(fleet.command(command), Ok(()), "{command}");
        assert!(
            fleet
                .states()
                .iter()
                .all(|state| has_reached(command, *state)),
            "{command}"
        );
        fleet.run(pick(rng, &[0.0, 0.0, 0.1, 1.0]));

        let hooks = &fleet.hook_order()[first..];
        for (index, &(node, hook)) in hooks.iter().enumerate() {
            assert!(
                !hooks[..index].contains(&(node, hook)),
                "n{node} ran {hook} twice"
            );
            let going_down = matches!(hook, Transition::Deactivate | Transition::Cleanup);
            assert_eq!(
                going_down,
                command.stops(),
                "n{node} ran {hook} for {command}"
            );
            let is_active = |&need: &usize| {
                before[need] == State::Active || hooks[..index].contains(&(need, hook))
            };
            let needs = &fleet.config.nodes[node].needs;
            assert!(
                hook != Transition::Activate || needs.iter().all(is_active),
                "n{node} was early"
            );
        }
    }
}

fn run_with_failing_nodes(rng: &mut Rng, fleet: &mut Fleet, trouble: Trouble) {
    let mut last = (Command::Startup, fleet.submit(Command::Startup));
    let mut tickets = vec![last.1];
    let mut restarted = false;
    for _ in 0..3 {
        fleet.run(pick(rng, &[0.0, 0.001, 0.3, 2.0, 2.0]));
        if rng.u8(..3) == 0 {
            let command = pick(
                rng,
                &[
                    Command::Startup,
                    Command::Resume,
                    Command::Pause,
                    Command::Reset,
                    Command::Shutdown,
                ],
            );
            last = (command, fleet.submit(command));
            tickets.push(last.1);
        } else if rng.u8(..6) == 0 {
            fleet.pause_manager(2.0);
            fleet.run(1.99);
            fleet.restart_manager();
            last.1 = fleet.submit(last.0);
            (tickets, restarted) = (vec![last.1], true);
        } else {
            make_trouble(rng, fleet);
        }
    }
    for ticket in tickets {
        if let Err(CommandError::Failed(failures)) = fleet.await_reply(ticket) {
            assert!(failures
                .iter()
                .all(|failure| fleet.log().contains(&failure.to_string())));
        }
    }
    // Long enough to notice any death, and then for as long as anything is being recovered.
    let busy = |fleet: &Fleet| {
        let members = &fleet.manager.members;
        fleet.manager.job.is_some() || members.iter().any(|m| m.wanted && m.up_since.is_none())
    };
    let end = fleet.now + secs(300.0);
    loop {
        let before = fleet.hooks.len();
        fleet.run(5.5);
        if !busy(fleet) && fleet.hooks.len() == before {
            break;
        }
        assert!(fleet.now < end, "the manager never came to rest");
    }

    let (command, result) = (last.0, fleet.replies[&last.1].clone());
    let active = Vec::from_iter(fleet.nodes.iter().map(|node| node.is_running_active()));
    let health = fleet.manager.health();
    let named_failure = matches!(result, Err(CommandError::Failed(_)))
        || (health.level > LogLevel::Info && health.summary.contains("/n"));
    if command.stops() {
        // A copy of a request that overtakes later ones looks like a person's doing.
        assert!(
            trouble == Trouble::Disorder || !active.contains(&true),
            "Active after {command}"
        );
        assert!(result.is_ok() || named_failure);
    } else {
        assert!(
            !fleet.manager.is_active() || !active.contains(&false),
            "it hides a dead node"
        );
        assert!(fleet.manager.is_active() || named_failure);
        // A new manager leaves alone the Active nodes of a group that it could not start.
        for (node, config) in fleet.config.nodes.iter().enumerate() {
            let supported = config.needs.iter().all(|&need| active[need]);
            assert!(
                trouble == Trouble::Disorder || restarted || !active[node] || supported,
                "n{node} runs without what it needs"
            );
        }
    }
}

/// Prints what is needed to understand a run that panics.
struct Run(u64, Fleet);

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let Self(seed, fleet) = self;
            eprintln!(
                "seed {seed}: {:?}\n{:?}\n{}",
                fleet.states(),
                fleet.hooks,
                fleet.log()
            );
        }
    }
}

#[test]
fn every_run_ends_at_the_desired_state_or_with_a_named_failure_and_keeps_the_order() {
    for seed in 0..RUNS {
        let rng = &mut Rng::with_seed(seed);
        let trouble = pick(
            rng,
            &[
                Trouble::Network,
                Trouble::Network,
                Trouble::Nodes,
                Trouble::Nodes,
                Trouble::Disorder,
            ],
        );
        let Run(_, fleet) = &mut Run(seed, random_fleet(rng, trouble));
        match trouble {
            Trouble::Network => run_with_healthy_nodes(rng, fleet),
            _ => run_with_failing_nodes(rng, fleet, trouble),
        }
        check_order(fleet);
    }
}
