//! Requests, replies and events that are lost or late.

use rclrs_lifecycle::Transition::*;

use super::{
    fake_node::{Kind::*, Request},
    fleet::{secs, Fleet, Message::*, LATENCY},
};
use crate::reconciler::{Command, Observation, Output};

#[test]
fn an_event_that_shows_the_outcome_ends_the_wait() {
    let mut fleet = Fleet::of(&[Cpp]);
    fleet.lose(9, |_, message| {
        matches!(message, ToManager(Observation::Changed(..)))
    });
    assert!(fleet.timed(Command::Startup) < 0.001);
}

#[test]
fn a_lost_message_of_any_kind_costs_a_moment_and_runs_no_hook_twice() {
    let kinds: [fn(usize, &_) -> bool; 5] = [
        |_, message| matches!(message, ToNode(Request::Get(_))),
        |_, message| matches!(message, ToNode(Request::Change(..))),
        |_, message| matches!(message, ToManager(Observation::State(..))),
        |_, message| matches!(message, ToManager(Observation::Event(..))),
        |_, message| {
            matches!(
                message,
                ToManager(Observation::Changed(..) | Observation::Event(..))
            )
        },
    ];
    for lost in kinds {
        let mut fleet = Fleet::of(&[Cpp]);
        fleet.lose(3, lost);
        assert!(fleet.timed(Command::Startup) < 1.1);
        assert_eq!(fleet.hook_order(), [(0, Configure), (0, Activate)]);
    }
}

#[test]
fn a_request_that_arrives_after_its_resend_is_no_failure() {
    let mut fleet = Fleet::of(&[Rust]);
    fleet.in_order = false;
    fleet.slow(0, Configure, 2.0);
    let mut delays = vec![secs(1.0)];
    fleet.network = Box::new(move |_, message| match message {
        ToNode(Request::Change(..)) => vec![delays.pop().unwrap_or(LATENCY)],
        _ => vec![LATENCY],
    });
    fleet.command(Command::Startup).unwrap();
    assert_eq!(fleet.hook_order(), [(0, Configure), (0, Activate)]);
}

#[test]
fn an_activation_that_arrives_after_a_pause_is_undone() {
    let mut fleet = Fleet::of(&[Rust]);
    fleet.command(Command::Configure).unwrap();
    fleet.network = Box::new(|_, message| match message {
        ToNode(Request::Change(_, Activate)) => vec![secs(3.0)],
        _ => vec![LATENCY],
    });
    fleet.submit(Command::Startup);
    fleet.run(0.1);
    fleet.command(Command::Pause).unwrap();
    fleet.run(3.0);
    assert_eq!(
        fleet.hook_order(),
        [(0, Configure), (0, Activate), (0, Deactivate)]
    );
}

#[test]
fn a_reply_alone_is_not_believed() {
    let mut fleet = Fleet::of(&[Python]);
    fleet.lose(usize::MAX, |_, message| {
        matches!(message, ToNode(Request::Change(..)))
    });
    let ticket = fleet.submit(Command::Configure);
    fleet.run(0.1);
    let Some((_, Output::ChangeState(_, id, ..))) = fleet.outputs.last().cloned() else {
        panic!()
    };
    fleet
        .manager
        .handle_observation(fleet.now, 0, Observation::Changed(id, true));
    let error = fleet.await_reply(ticket).unwrap_err().to_string();
    assert!(
        error.starts_with("/n0 failed to configure: it answers, but does not act"),
        "{error}"
    );
}

#[test]
fn searching_for_many_missing_nodes_lets_a_slow_driver_finish() {
    let Fleet {
        mut manager,
        mut now,
        ..
    } = Fleet::of(&[Rust; 100]);
    let mut searches = 0;
    while let Some(output) = manager.poll_output() {
        if let Output::GetState(node, _) = output {
            searches += 1;
            assert!(searches < 1000, "the outputs never run dry");
            now += secs(0.001);
            manager.handle_observation(now, node, Observation::Listed(false));
        }
    }
    assert!(manager.next_deadline().is_some());
}
