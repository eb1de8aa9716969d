//! Each model says whether its rule held in one execution. A lost wake-up is a deadlock, which loom reports.

use std::{sync::Arc, time::Duration};

use loom::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread,
};

use crate::{
    bell::Bell,
    clock::Clock,
    gate::{Gate, Role},
    mailbox::Mailbox,
    pending::pending,
    plain::{Identity, PlainNode, Wire},
    publisher::{Delivery, Publisher},
    surroundings::{linger::Lingering, rosgraph_msgs, QoSProfile, Sent},
    transport::Address,
};

/// Without a bound, the bell's model alone takes minutes.
const MOST_PREEMPTIONS: usize = 3;

fn always_holds(model: impl Fn() -> bool + Send + Sync + 'static) -> bool {
    let outcomes = Arc::new(std::sync::Mutex::new(Vec::new()));
    let collected = Arc::clone(&outcomes);
    let mut explorer = loom::model::Builder::new();
    explorer.preemption_bound = Some(MOST_PREEMPTIONS);
    explorer.check(move || {
        let held = model();
        collected.lock().unwrap().push(held);
    });
    let outcomes = outcomes.lock().unwrap();
    assert!(outcomes.len() > 1, "the model has no race");
    println!("{} executions", outcomes.len());
    !outcomes.contains(&false)
}

/// Also shows that the model would notice the fault that `build.rs` seeds in the code it covers.
fn check_with_and_without_fault(model: fn() -> bool) {
    assert!(always_holds(model));
    crate::IS_SEEDED.set(true);
    let is_blind = always_holds(model);
    crate::IS_SEEDED.set(false);
    assert!(!is_blind, "the seeded fault went unnoticed");
}

fn node(sent: &Sent) -> PlainNode {
    PlainNode {
        identity: Identity {
            wire: Wire(Arc::clone(sent)),
        },
        platform: Arc::new(()),
    }
}

fn gated(is_latched: bool) -> (Arc<Gate>, Publisher<&'static str>, Sent) {
    let (gate, sent) = (Arc::default(), Sent::default());
    let at = Address {
        resolved: String::new(),
        qos: QoSProfile { is_latched },
    };
    let publisher = Publisher::new(&node(&sent), at, &gate, true, &Arc::new(Lingering));
    (gate, publisher.unwrap(), sent)
}

fn publish_elsewhere(
    publisher: &Publisher<&'static str>,
    role: impl FnOnce() -> Role + Send + 'static,
) -> thread::JoinHandle<Delivery> {
    let publisher = publisher.clone();
    thread::spawn(move || role().play(|| publisher.publish("go").unwrap()))
}

fn drain(publisher: &Publisher<&'static str>) {
    publisher.managed().upgrade().unwrap().drain();
}

#[test]
fn nothing_goes_out_once_the_gate_is_closed_and_drained() {
    check_with_and_without_fault(|| {
        let (gate, publisher, sent) = gated(false);
        gate.open();
        let other = publish_elsewhere(&publisher, || Role::Ordinary);
        gate.close();
        drain(&publisher);
        // Stands for a stop command on another publisher, or straight to a device.
        sent.lock().push("stop");
        other.join().unwrap();
        let sent = sent.lock().clone();
        sent.last() == Some(&"stop")
    });
}

#[test]
fn the_teardown_hook_has_the_last_word_and_callers_are_told_the_truth() {
    assert!(always_holds(|| {
        let (gate, publisher, sent) = gated(false);
        gate.open();
        let others = [(); 2].map(|()| publish_elsewhere(&publisher, || Role::Ordinary));
        gate.close();
        drain(&publisher);
        Role::Teardown(Arc::as_ptr(&gate)).play(|| publisher.publish("stop").unwrap());
        let deliveries = others.map(|other| other.join().unwrap());
        let passed = deliveries
            .iter()
            .filter(|&&delivery| delivery == Delivery::Sent)
            .count();
        let sent = sent.lock().clone();
        sent.len() == passed + 1 && sent[passed] == "stop"
    }));
}

#[test]
fn a_revoked_task_stays_silent_when_the_gate_opens_again() {
    check_with_and_without_fault(|| {
        let (gate, publisher, sent) = gated(false);
        gate.open();
        let revoked = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&revoked);
        let task = publish_elsewhere(&publisher, || Role::Revocable(flag));
        revoked.store(true, Ordering::Release);
        gate.close();
        drain(&publisher);
        sent.lock().push("stop");
        gate.open();
        task.join().unwrap();
        let sent = sent.lock().clone();
        sent.last() == Some(&"stop")
    });
}

#[test]
fn latched_messages_that_race_the_activation_go_out_once_and_in_order() {
    assert!(always_holds(|| {
        let (gate, publisher, sent) = gated(true);
        publisher.publish("held").unwrap();
        let other = publish_elsewhere(&publisher, || Role::Ordinary);
        gate.open();
        publisher.managed().upgrade().unwrap().send_held().unwrap();
        other.join().unwrap();
        let sent = sent.lock().clone();
        sent == ["held", "go"]
    }));
}

#[test]
fn a_sleeper_hears_every_ring_and_sees_what_came_before_it() {
    assert!(always_holds(|| {
        let (bell, work) = (Arc::new(Bell::default()), Arc::new(AtomicUsize::new(0)));
        let ringers = [(); 2].map(|()| {
            let (bell, work) = (Arc::clone(&bell), Arc::clone(&work));
            thread::spawn(move || {
                work.fetch_add(1, Ordering::Relaxed);
                bell.ring();
            })
        });
        while work.load(Ordering::Relaxed) < 2 {
            bell.wait(None);
        }
        ringers.into_iter().all(|ringer| ringer.join().is_ok())
    }));
}

#[test]
fn work_is_either_seen_or_queued_again() {
    check_with_and_without_fault(|| {
        let (mailbox, work) = (Mailbox::new(), Arc::new(AtomicUsize::new(0)));
        let ready = mailbox.ready(|| ());
        ready.raise();
        let (source, added) = (ready.clone(), Arc::clone(&work));
        let other = thread::spawn(move || {
            added.store(1, Ordering::Relaxed);
            source.raise();
        });
        mailbox.pop().unwrap();
        ready.lower();
        let is_seen = work.load(Ordering::Relaxed) == 1;
        other.join().unwrap();
        let queued = std::iter::from_fn(|| mailbox.pop()).count();
        queued == 1 || (queued == 0 && is_seen)
    });
}

#[test]
fn a_promise_wakes_its_waiter_whether_kept_or_abandoned() {
    for (is_kept, expected) in [(true, "kept"), (false, "abandoned")] {
        assert!(always_holds(move || {
            let (promise, result) = pending(&node(&Sent::default()).platform, "abandoned");
            let other = thread::spawn(move || {
                if is_kept {
                    promise.keep("kept")
                }
            });
            let value = result.wait();
            other.join().is_ok() && value == expected
        }));
    }
}

#[test]
fn a_node_never_sleeps_through_the_simulated_time_that_it_asked_for() {
    check_with_and_without_fault(|| {
        let (bell, due) = (Arc::new(Bell::default()), Duration::from_secs(1));
        let (clock, mut tick) =
            Clock::simulated(&node(&Sent::default()), Arc::clone(&bell)).unwrap();
        let io = thread::spawn(move || tick(rosgraph_msgs::msg::Clock { clock: due }));
        let sleeps = clock.wake_at(Some(due));
        io.join().unwrap();
        !sleeps || bell.take()
    });
}
