//! What takes real threads to go wrong.

use std::sync::{
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    Arc,
};

use rclrs_lifecycle::{prelude::*, ros_env::lifecycle_msgs::srv, CallError, Runtime};

use crate::{
    gates::Lent,
    ros::Ros,
    scripted::{text, texts, Script, Scripted, Text},
    support::{ms, Domain, Remote, PATIENCE},
};

/// Runs `load` over and over on `count` threads for as long as `body` runs.
fn under_load(count: usize, load: impl Fn() + Sync, body: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|threads| {
        let _stop = Stop(&is_over);
        for _ in 0..count {
            threads.spawn(|| {
                while !is_over.load(SeqCst) {
                    load();
                    std::thread::sleep(std::time::Duration::from_micros(50));
                }
            });
        }
        body();
    });
}

fn cycle(node: &NodeHandle<Scripted>, transitions: &[Transition]) {
    transitions
        .iter()
        .for_each(|&transition| node.request_transition(transition).wait().unwrap());
}

#[test]
fn readers_see_only_legal_states_during_ten_thousand_transitions() {
    let (mut ros, script) = (Ros::dds(), Script::default());
    let node = ros
        .add_node::<Scripted>(
            script
                .options("node")
                .arguments(["--ros-args", "--disable-rosout-logs"]),
        )
        .unwrap();
    cycle(&node, &[Transition::Configure]);
    let legal = [
        State::Inactive,
        State::Activating,
        State::Active,
        State::Deactivating,
    ];
    let read = || assert!(legal.contains(&node.state()) && legal.contains(&node.status().state));
    under_load(8, read, || {
        (0..5000).for_each(|_| cycle(&node, &[Transition::Activate, Transition::Deactivate]))
    });
}

#[test]
fn the_stop_command_is_the_last_message_whatever_other_threads_do() {
    let (mut ros, script) = (Ros::dds(), Script::default());
    let (out, heard) = (
        Lent::by(&script, "configure", "out".keep_all()),
        ros.inbox::<Text>("out"),
    );
    let (stop, start) = (out.clone(), Arc::new(AtomicUsize::new(0)));
    script.on("deactivate", move |_, _| stop.say("stop").map(drop));
    let (node, _remote) = script.start_in(&mut ros, State::Inactive);
    out.expect_match(&ros);
    let publisher = out.get();
    let go = || {
        if publisher.publish(text("go")).unwrap() == Delivery::Sent {
            start.fetch_add(1, SeqCst);
        }
    };
    under_load(4, go, || {
        for _ in 0..200 {
            let sent = start.load(SeqCst);
            cycle(&node, &[Transition::Activate]);
            ros.expect("the threads are publishing", || start.load(SeqCst) > sent);
            cycle(&node, &[Transition::Deactivate]);
            heard.until(|message| message.data == "stop");
            ros.sleep(ms(1));
            assert_eq!(texts(heard.take()), [""; 0]);
        }
    });
}

#[test]
fn no_callback_overlaps_or_follows_a_teardown_in_a_flood() {
    let (mut ros, script) = (Ros::dds(), Script::default());
    script.on("configure", |_, ctx| {
        let limit = ctx.declare_parameter("limit", 0)?;
        ctx.create_subscription("flood", move |node, _, _: Text| {
            node.script.note("in");
            std::thread::sleep(std::time::Duration::from_micros(200 + limit.get()));
            node.script.note("out");
            Ok(())
        })
        .map(drop)
    });
    let (node, _remote) = script.start_in(&mut ros, State::Unconfigured);
    let flood = ros.peer.create_publisher::<Text>("flood").unwrap();
    under_load(
        2,
        || {
            flood.publish(text("data")).unwrap();
            node.set_parameter("limit", fastrand::i64(0..100))
                .wait()
                .unwrap();
        },
        || {
            for _ in 0..100 {
                cycle(&node, &[Transition::Configure, Transition::Activate]);
                ros.expect("the flood has reached the node", || script.has("in"));
                cycle(&node, &[Transition::Deactivate, Transition::Cleanup]);
                let journal = script.take_journal().join(" ").replace("in out ", "");
                assert_eq!(journal, "configure activate deactivate cleanup drop");
            }
        },
    );
}

#[test]
fn twenty_nodes_activated_by_their_events_all_come_up() {
    let mut ros = Ros::dds();
    let remotes: Vec<_> = (0..20)
        .map(|index| {
            ros.start::<Scripted>(Script::default().options(&format!("node{index}")))
                .1
        })
        .collect();
    let activate_on_event = |(index, remote): (usize, &Remote)| {
        let change_state = remote.change_state.clone();
        ros.peer.create_subscription(
            &format!("node{index}/transition_event"),
            move |event: rclrs_lifecycle::ros_env::lifecycle_msgs::msg::TransitionEvent| {
                if (&*event.start_state.label, &*event.goal_state.label)
                    == ("configuring", "inactive")
                {
                    drop(change_state.call(Remote::message(3, ""), PATIENCE));
                }
            },
        )
    };
    let _launch = remotes
        .iter()
        .enumerate()
        .map(activate_on_event)
        .collect::<Result<Vec<_>>>()
        .unwrap();
    // It shares the nodes' participant, and so knows what they have discovered.
    let insider = ros.add_plain_node("insider");
    ros.expect("the nodes have discovered both subscriptions", || {
        let topic = |index| format!("{}/node{index}/transition_event", ros.namespace);
        (0..20).all(|index| insider.graph().subscriptions(&topic(index)).unwrap().len() == 2)
    });
    for _ in 0..10 {
        remotes
            .iter()
            .for_each(|remote| drop(remote.change_state.call(Remote::message(1, ""), PATIENCE)));
        remotes
            .iter()
            .for_each(|remote| remote.expect_state(State::Active));
        remotes
            .iter()
            .for_each(|remote| remote.walk_to(State::Unconfigured));
    }
}

#[test]
fn clients_that_vanish_mid_call_harm_nothing() {
    let (mut ros, script) = (Ros::dds(), Script::default());
    script.on("configure", |_, ctx| {
        ctx.create_timer(ms(10), |node, ctx| node.note_text(ctx, text("tick")))
            .map(drop)
    });
    let (_, remote) = script.start_in(&mut ros, State::Active);
    for round in 0..250 {
        let get_state = ros
            .peer
            .create_client::<srv::GetState>("node/get_state")
            .unwrap();
        let change_state = ros
            .peer
            .create_client::<srv::ChangeState>("node/change_state")
            .unwrap();
        let calls = (
            get_state.call(Default::default(), PATIENCE),
            change_state.call(Remote::message(1, ""), PATIENCE),
        );
        if round % 5 == 0 {
            assert!(calls.0.wait().is_ok() && calls.1.wait().is_ok());
        }
    }
    script.take_journal();
    ros.expect("the timer still ticks", || script.has("tick"));
    remote.walk_to(State::Finalized);
}

#[test]
fn a_runtime_dropped_by_a_panic_tears_down_once_and_its_parts_may_outlive_it() {
    let (domain, script) = (Domain::claim(), Script::default());
    let out = Lent::by(&script, "configure", "out");
    let runtime: Runtime = domain.runtime();
    let (plain, node) = (
        runtime.add_plain_node("survivor").unwrap(),
        runtime
            .add_node::<Scripted>(script.options("doomed"))
            .unwrap(),
    );
    cycle(&node, &[Transition::Configure, Transition::Activate]);
    let client = plain.create_client::<srv::GetState>("absent").unwrap();
    let before = client.call(Default::default(), PATIENCE);
    let unwinding = std::thread::spawn(move || {
        let _runtime = runtime;
        panic!("main has failed");
    });
    assert!(unwinding.join().is_err());
    assert_eq!(
        script.journal(),
        [
            "configure",
            "activate",
            "deactivate",
            "shutdown",
            "cleanup",
            "drop"
        ]
    );
    assert!(out.say("too late").is_err());
    for mut call in [before, client.call(Default::default(), PATIENCE)] {
        assert_eq!(call.try_take(), Some(Err(CallError::Abandoned)));
    }
}
