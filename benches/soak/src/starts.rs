//! Cold starts: new processes each time, which begin as soon as the last ones have exited.

use std::{
    path::Path,
    sync::{
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
        Mutex,
    },
    thread,
    time::{Duration, Instant},
};

use crate::{
    nodes::member::{LOSE_REPLIES, REPLY_LOST, REPLY_PASSED},
    report::Report,
    stack::{start_manager, start_node, Stack, LOST, NODES},
    support::Domain,
};

/// Stacks that start side by side, each in a domain of its own.
const WORKERS: usize = 2;
const LOADED_EVERY: usize = 10;
const LONGEST_LOAD: Duration = Duration::from_secs(2);

struct Start {
    round: usize,
    took: Duration,
    replies_lost: usize,
    replies_passed: usize,
}

pub fn plain(report: &Report, count: usize) {
    let is_loaded = |round: usize| round.is_multiple_of(LOADED_EVERY);
    let starts = side_by_side(report, count, |domain, round| {
        cold_start(domain, round, &[], is_loaded(round))
    });
    for (what, loaded) in [
        ("first spawn to all Active", false),
        ("the same under CPU load", true),
    ] {
        let chosen = starts
            .iter()
            .filter(|start| is_loaded(start.round) == loaded);
        report.times(what, chosen.map(|start| start.took));
    }
}

pub fn with_lost_replies(report: &Report, count: usize) {
    // Events and the status tell the manager what a lost reply would have, so half go without them.
    let unheard = [
        LOSE_REPLIES,
        "--ros-args",
        "-r",
        "~/transition_event:=~/a",
        "-r",
        "~/lifecycle_status:=~/b",
    ];
    let arguments = [&[LOSE_REPLIES][..], &unheard];
    let starts = side_by_side(report, count, |domain, round| {
        cold_start(domain, round, arguments[round % 2], false)
    });
    for (parity, what) in ["first spawn to all Active", "the same without events"]
        .iter()
        .enumerate()
    {
        let chosen = starts.iter().filter(|start| start.round % 2 == parity);
        report.times(what, chosen.map(|start| start.took));
    }
    let lost: usize = starts.iter().map(|start| start.replies_lost).sum();
    let passed: usize = starts.iter().map(|start| start.replies_passed).sum();
    report.say(format_args!("{lost} of {} replies dropped", lost + passed));
    assert!(lost > 0, "the relay dropped nothing");
}

fn side_by_side(
    report: &Report,
    count: usize,
    round: impl Fn(&Domain, usize) -> Start + Sync,
) -> Vec<Start> {
    let (issued, starts) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                let domain = Domain::claim();
                let numbers = std::iter::repeat_with(|| issued.fetch_add(1, Relaxed));
                for number in numbers.take_while(|&number| number < count && report.has_time()) {
                    let start = report.attempt(|| round(&domain, number));
                    starts.lock().unwrap().extend(start);
                }
            });
        }
    });
    let starts = starts.into_inner().unwrap();
    report.completed(starts.len(), count);
    starts
}

fn cold_start(domain: &Domain, round: usize, arguments: &[&str], is_loaded: bool) -> Start {
    let place = |program: &Path| domain.command(program);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (mut stack, took) = beside_busy_threads(if is_loaded { 2 * cores } else { 0 }, || {
        let started = Instant::now();
        let stack = Stack::start(
            || start_manager(&place, &[]),
            |node| start_node(&place, node, arguments),
        );
        stack.await_active(0);
        (stack, started.elapsed())
    });
    stack.stop();

    assert_eq!(stack.logged(LOST), 0, "the manager lost a healthy node");
    for (node, (name, needs)) in NODES.into_iter().enumerate() {
        let (hooks, times): (Vec<_>, Vec<_>) = stack.hooks(node).into_iter().unzip();
        assert_eq!(
            hooks,
            ["configure", "activate", "deactivate", "cleanup"],
            "the hooks of {name}"
        );
        let is_earlier = |&need: &usize| stack.hooks(need)[1].1 <= times[1];
        assert!(
            needs.iter().all(is_earlier),
            "{name} was activated before a node that it needs"
        );
    }
    let printed = |text: &str| {
        stack
            .nodes
            .iter()
            .map(|node| node.output().matches(text).count())
            .sum()
    };
    Start {
        round,
        took,
        replies_lost: printed(REPLY_LOST),
        replies_passed: printed(REPLY_PASSED),
    }
}

fn beside_busy_threads<T>(threads: usize, body: impl FnOnce() -> T) -> T {
    let (started, is_done) = (Instant::now(), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while !is_done.load(Relaxed) && started.elapsed() < LONGEST_LOAD {
                    std::hint::spin_loop()
                }
            });
        }
        let value = body();
        is_done.store(true, Relaxed);
        value
    })
}
