//! Kills and freezes random nodes of one long-lived stack.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};

use rclrs_lifecycle::{rclrs::IntoPrimitiveOptions, ros_env::bond::msg::Status, time};

use crate::{
    report::Report,
    stack::{self, await_that, Place, Stack, ALL_ACTIVE, BOND_TIMEOUT, LOST, NODES},
    support::{ms, Domain},
};

/// How long after the bond has broken a dependant may still be Active.
const LONGEST_REACTION: Duration = ms(100);
/// The nodes' default.
const HEARTBEAT_PERIOD: Duration = ms(100);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillAndRestartAtOnce,
    KillAndRestartLate,
    Freeze,
}

const FAULTS: [Fault; 3] = [
    Fault::Freeze,
    Fault::KillAndRestartLate,
    Fault::KillAndRestartAtOnce,
];

/// When each node sent its latest heartbeat.
type Beats = Arc<Mutex<HashMap<String, Duration>>>;

struct Round {
    fault: Fault,
    /// For each dependant, from the break of the bond to its `on_deactivate`.
    reactions: Vec<Duration>,
    recovery: Duration,
}

pub fn run(report: &Report, count: usize) {
    let domain = Domain::claim();
    let place = |program: &Path| domain.command(program);
    let (runtime, beats) = (domain.runtime(), Beats::default());
    let (witness, heard) = (
        runtime.add_plain_node("witness").unwrap(),
        Arc::clone(&beats),
    );
    let on_beat = move |beat: Status| {
        if beat.active && !beat.instance_id.starts_with("lifecycle_manager-") {
            heard
                .lock()
                .unwrap()
                .insert(beat.id, time::from_stamp(&beat.header.stamp));
        }
    };
    let _bond = witness
        .create_subscription("bond".keep_last(100), on_beat)
        .unwrap();

    // The rounds follow each other so quickly that the manager would otherwise see a crash loop.
    let mut stack = Stack::start(
        || stack::start_manager(&place, &["respawn_stable_duration:=0.0"]),
        |node| stack::start_node(&place, node, &[]),
    );
    stack.await_active(0);
    let rounds = FAULTS
        .into_iter()
        .cycle()
        .take(count)
        .take_while(|_| report.has_time());
    let rounds = Vec::from_iter(rounds.map(|fault| round(&mut stack, &place, &beats, fault)));
    report.completed(rounds.len(), count);
    stack.stop();

    for fault in FAULTS {
        let chosen = || rounds.iter().filter(|round| round.fault == fault);
        let reactions = chosen().flat_map(|round| round.reactions.clone());
        report.times(
            &format!("{fault:?}, bond broken to a dependant stopped"),
            reactions,
        );
        let recoveries = chosen().map(|round| round.recovery);
        report.times(
            &format!("{fault:?}, thaw or restart to all Active"),
            recoveries,
        );
    }
    let limit = LONGEST_REACTION * if report.is_short { 10 } else { 1 };
    let late = rounds.iter().flat_map(|round| &round.reactions);
    let late = Vec::from_iter(late.filter(|&&reaction| reaction > limit));
    assert!(
        late.is_empty(),
        "dependants stayed Active for {late:?} after a bond broke"
    );
}

fn round(stack: &mut Stack, place: Place, beats: &Beats, fault: Fault) -> Round {
    let victim = fastrand::usize(..NODES.len());
    let name = NODES[victim].0;
    let last_beat = || beats.lock().unwrap().get(name).copied().unwrap_or_default();
    let (dependants, bystanders): (Vec<_>, Vec<_>) = (0..NODES.len())
        .filter(|&node| node != victim)
        .partition(|&node| stack::depends_on(node, victim));
    let hooks_before = Vec::from_iter((0..NODES.len()).map(|node| stack.hooks(node).len()));
    let (recoveries, losses) = (stack.logged(ALL_ACTIVE), stack.logged(LOST));
    let next_hook = |stack: &Stack, node| stack.hooks(node).into_iter().nth(hooks_before[node]);

    // A heartbeat from now on shows that the witness has found this process.
    let began = stack::system_now();
    await_that("the victim beats", || last_beat() > began);
    sleep(HEARTBEAT_PERIOD.mul_f64(fastrand::f64()));
    if fault == Fault::Freeze {
        stack.nodes[victim].signal("STOP");
    } else {
        stack.nodes[victim].signal("KILL");
        stack.nodes[victim].wait();
    }
    let silenced = stack::system_now();
    if fault != Fault::KillAndRestartAtOnce {
        await_that(
            &format!("{name} is lost and its dependants have stopped"),
            || {
                stack.logged(LOST) > losses
                    && dependants
                        .iter()
                        .all(|&node| next_hook(stack, node).is_some())
            },
        );
    }
    // A heartbeat that was due as the signal struck may have reached the manager and not the witness.
    let due = Some(last_beat() + HEARTBEAT_PERIOD).filter(|&due| due <= silenced);
    let (broken, mended) = (due.unwrap_or_else(last_beat) + BOND_TIMEOUT, Instant::now());
    match fault {
        Fault::Freeze => stack.nodes[victim].signal("CONT"),
        _ => stack.nodes[victim] = stack::start_node(place, victim, &[]),
    }
    stack.await_active(recoveries);
    let recovery = mended.elapsed();

    for node in bystanders {
        assert_eq!(
            next_hook(stack, node),
            None,
            "{} does not need {name}",
            NODES[node].0
        );
    }
    let reaction = |node| {
        let (hook, time) = next_hook(stack, node).expect("a dependant was never stopped");
        assert_eq!(hook, "deactivate");
        // Zero if the manager has seen the new process before the old bond timed out.
        time.saturating_sub(broken)
    };
    Round {
        fault,
        reactions: dependants.into_iter().map(reaction).collect(),
        recovery,
    }
}
