//! Takes one node round its states again and again, under a flood of messages, goals and parameter changes.

use std::{
    fs,
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        Arc, Condvar, Mutex,
    },
    thread::{self, sleep},
    time::{Duration, Instant},
};

use rclrs_lifecycle::{
    plain::PlainNode,
    rclrs::IntoPrimitiveOptions,
    ros_env::{
        nav2_msgs::action::Wait,
        rcl_interfaces::{
            msg::{Parameter, ParameterType, ParameterValue},
            srv::{SetParameters, SetParameters_Request},
        },
    },
    GoalOutcome, Transition,
};

use crate::{
    nodes::flooded::{Mark, Sender, PROGRAM},
    report::Report,
    support::{ms, Domain, Process, Remote, PATIENCE},
};

/// How often the node is measured. The cycles before the first time are its warm-up.
const FOOTPRINTS: usize = 5;
/// What queues may still add after the warm-up, as they meet a longer burst.
const MOST_RUST_GROWTH_KIB: u64 = 64;
/// What the middleware's queues may add in the same way.
const MOST_HEAP_GROWTH_KIB: u64 = 1024;
/// What the allocator may add in free blocks that it keeps.
const MOST_RESIDENT_GROWTH_KIB: u64 = 4096;
/// Fast DDS 2 keeps the match count of every endpoint that has ever been: see `EDP::writer_status_`.
/// That is 1 KiB a cycle, in a pool that doubles.
const MIDDLEWARE_KIB_PER_CYCLE: u64 = match env!("ROS_DISTRO").as_bytes() {
    b"humble" | b"jazzy" => 2,
    _ => 0,
};
/// The library starts a thread for the first reply that it has to send again.
const MOST_NEW_THREADS: usize = 1;

/// What the node's output has shown. Cycles are numbered from one.
#[derive(Default)]
struct Seen {
    activated: u64,
    echoed: u64,
    stopped: u64,
    by_sender: [u64; Sender::ALL.len()],
    through_closed_gate: Vec<(u64, Sender)>,
}

#[derive(Default)]
struct Witness {
    seen: Mutex<Seen>,
    changed: Condvar,
}

impl Witness {
    fn hear(&self, mark: &Mark) {
        let (cycle, sender) = (mark.data[0], Sender::ALL[mark.data[1] as usize]);
        let mut seen = self.seen.lock().unwrap();
        seen.by_sender[sender as usize] += 1;
        if cycle > seen.activated || cycle <= seen.stopped {
            seen.through_closed_gate.push((cycle, sender));
        }
        match sender {
            Sender::Subscription => seen.echoed = cycle,
            Sender::OnDeactivate => seen.stopped = cycle,
            _ => return,
        }
        self.changed.notify_all();
    }

    fn await_that(&self, what: &str, condition: impl Fn(&Seen) -> bool) {
        let seen = self.seen.lock().unwrap();
        let waited = self
            .changed
            .wait_timeout_while(seen, PATIENCE, |seen| !condition(seen));
        let (timed_out, cycle) = waited
            .map(|(seen, wait)| (wait.timed_out(), seen.activated))
            .unwrap();
        assert!(!timed_out, "in cycle {cycle}, {what} never came");
    }
}

#[derive(Debug)]
struct Footprint {
    rust_heap_kib: u64,
    heap_kib: u64,
    private_kib: u64,
    threads: usize,
    descriptors: usize,
}

impl Footprint {
    fn of(process: &Process) -> Self {
        // Tasks and lingering publishers end a moment after their cycle.
        sleep(ms(1000));
        let path = |name| format!("/proc/{}/{name}", process.id());
        let status = fs::read_to_string(path("status")).unwrap();
        let heap = status
            .split_once("RssAnon:")
            .unwrap()
            .1
            .split_whitespace()
            .next();
        let (rust_heap_kib, heap_kib) = crate::heap::latest_kib(&process.output());
        Self {
            rust_heap_kib,
            heap_kib,
            private_kib: heap.unwrap().parse().unwrap(),
            threads: fs::read_dir(path("task")).unwrap().count(),
            descriptors: fs::read_dir(path("fd")).unwrap().count(),
        }
    }
}

pub fn run(report: &Report, count: usize) {
    let domain = Domain::claim();
    let mut node = Process::spawn(
        domain
            .command(std::env::current_exe().unwrap())
            .arg(PROGRAM),
    );
    let runtime = domain.runtime();
    let peer = runtime.add_plain_node("flood").unwrap();
    let witness = Arc::new(Witness::default());
    let heard = Arc::clone(&witness);
    let _out = peer
        .create_subscription("out".keep_all(), move |mark: Mark| heard.hear(&mark))
        .unwrap();
    let remote = Remote::connect(&peer, PROGRAM);

    let (is_done, mut footprints, mut times) = (AtomicBool::new(false), Vec::new(), Vec::new());
    let (peer, go_on): (_, GoOn) = (&peer, &|| !is_done.load(Relaxed));
    let floods = [flood_messages, flood_goals, flood_parameters];
    thread::scope(|scope| {
        let floods = floods.map(|flood| scope.spawn(move || flood(peer, go_on)));
        thread::scope(|scope| {
            // A thread of its own, so that the floods end also after a violation.
            let cycling = scope.spawn(|| {
                for number in (1..=count).take_while(|_| report.has_time()) {
                    times.push(cycle(&remote, &witness, number as u64));
                    if number.is_multiple_of(count / FOOTPRINTS) {
                        let footprint = Footprint::of(&node);
                        report.say(format_args!("after {number}: {footprint:?}"));
                        footprints.push(footprint);
                    }
                }
            });
            let outcome = cycling.join();
            is_done.store(true, Relaxed);
            outcome.unwrap_or_else(|violation| std::panic::resume_unwind(violation));
        });
        floods
            .into_iter()
            .for_each(|flood| report.say(flood.join().unwrap()));
    });
    node.signal("INT");
    assert!(node.wait().success(), "the node did not exit cleanly");

    let seen = std::mem::take(&mut *witness.seen.lock().unwrap());
    let by_sender = Vec::from_iter(Sender::ALL.into_iter().zip(seen.by_sender));
    report.completed(times.len(), count);
    report.times("one cycle", times);
    report.say(format_args!(
        "messages through the open gate: {by_sender:?}"
    ));
    let leaked = seen.through_closed_gate;
    report.say(format_args!(
        "messages through the closed gate: {}",
        leaked.len()
    ));
    assert!(leaked.is_empty(), "these passed a closed gate: {leaked:?}");
    assert!(
        seen.by_sender.iter().all(|&count| count > 0),
        "a sender was never heard"
    );
    let [first, .., last] = &footprints[..] else {
        panic!("too few cycles to show a trend")
    };
    assert!(
        last.rust_heap_kib <= first.rust_heap_kib + MOST_RUST_GROWTH_KIB,
        "the Rust heap grows"
    );
    // In a short run the middleware's queues are still filling.
    if !report.is_short {
        let leak = MIDDLEWARE_KIB_PER_CYCLE * (count - count / FOOTPRINTS) as u64;
        assert!(
            last.heap_kib <= first.heap_kib + MOST_HEAP_GROWTH_KIB + leak,
            "the heap grows"
        );
        assert!(
            last.private_kib <= first.private_kib + MOST_RESIDENT_GROWTH_KIB + leak,
            "resident memory grows"
        );
    }
    assert!(
        last.threads <= first.threads + MOST_NEW_THREADS,
        "threads pile up"
    );
    assert!(last.descriptors <= first.descriptors, "descriptors pile up");
}

fn cycle(remote: &Remote, witness: &Witness, number: u64) -> Duration {
    let started = Instant::now();
    let request = |transition: Transition| {
        assert!(remote.request(transition), "{transition} {number} failed")
    };
    // Uneven pauses let the flood meet each state, and each transition at a different moment.
    let dwell = || sleep(Duration::from_micros(fastrand::u64(..2000)));
    request(Transition::Configure);
    dwell();
    witness.seen.lock().unwrap().activated = number;
    request(Transition::Activate);
    witness.await_that("an echo of the flood", |seen| seen.echoed == number);
    dwell();
    request(Transition::Deactivate);
    dwell();
    request(Transition::Cleanup);
    witness.await_that("the last message of on_deactivate", |seen| {
        seen.stopped == number
    });
    remote.events.take();
    started.elapsed()
}

type GoOn<'a> = &'a (dyn Fn() -> bool + Sync);

fn flood_messages(peer: &PlainNode, go_on: GoOn) -> String {
    let publisher = peer.create_publisher::<Mark>("in").unwrap();
    let mark = Mark {
        data: vec![0; 128],
        ..Mark::default()
    };
    let mut sent = 0_u64;
    while go_on() {
        publisher.publish(&mark).unwrap();
        sent += 1;
        sleep(Duration::from_micros(500));
    }
    format!("{sent} messages of 1 kB sent")
}

fn flood_goals(peer: &PlainNode, go_on: GoOn) -> String {
    let client = peer.create_action_client::<Wait>("wait").unwrap();
    let (mut open, mut succeeded, mut aborted, mut refused) = (Vec::new(), 0_u64, 0_u64, 0_u64);
    while go_on() || !open.is_empty() {
        if go_on() && client.is_ready() {
            open.push(client.send_goal(Default::default(), ms(500)));
        }
        sleep(ms(2));
        for goal in open.extract_if(.., |goal| goal.has_ended()) {
            match goal.wait() {
                Ok(GoalOutcome::Succeeded(_)) => succeeded += 1,
                Ok(_) => aborted += 1,
                Err(_) => refused += 1,
            }
        }
    }
    assert!(succeeded > 0, "no goal succeeded");
    format!(
        "goals: {succeeded} succeeded, {aborted} aborted, {refused} rejected or without a server"
    )
}

fn flood_parameters(peer: &PlainNode, go_on: GoOn) -> String {
    let client = peer
        .create_client::<SetParameters>(&format!("{PROGRAM}/set_parameters"))
        .unwrap();
    let (mut sent, mut accepted) = (0_u32, 0_u32);
    while go_on() {
        sent += 1;
        let value = ParameterValue {
            type_: ParameterType::PARAMETER_DOUBLE,
            double_value: sent.into(),
            ..Default::default()
        };
        let parameters = vec![Parameter {
            name: "gain".into(),
            value,
        }];
        let reply = client
            .call(SetParameters_Request { parameters }, PATIENCE)
            .wait()
            .unwrap();
        accepted += u32::from(reply.results[0].successful);
        sleep(ms(2));
    }
    assert!(accepted > 0, "no parameter change was accepted");
    format!("{sent} parameter changes answered, {accepted} accepted")
}
