//! Requests, replies, events and the order of hooks.

use rclrs_lifecycle::{
    prelude::*,
    ros_env::lifecycle_msgs::srv::{GetAvailableStates, GetAvailableTransitions},
    FailureKind, TransitionEvent,
};

use crate::{
    ros::Ros,
    scripted::{text, Script, Scripted},
    support::{ms, Remote, PATIENCE},
};

on_both![
    each_transition_runs_its_hook_and_gives_two_full_events,
    the_services_list_the_standard_states_and_edges,
    an_illegal_request_runs_no_hook_and_gives_no_event,
    a_label_decides_and_the_id_is_ignored,
    shutdown_runs_the_hooks_that_are_owed_in_order,
    a_failed_configure_or_activate_goes_back_and_can_be_retried,
    an_explicit_refusal_keeps_the_state_but_cannot_stop_a_shutdown,
    a_running_hook_delays_neither_get_state_nor_a_refusal,
    bursts_of_requests_are_all_answered_and_run_a_hook_for_each_success,
    a_node_can_request_its_own_transitions,
    autostart_configures_and_activates_and_stops_at_a_failure,
    a_late_reader_learns_the_state,
    ending_the_runtime_tears_down_once,
];

fn each_transition_runs_its_hook_and_gives_two_full_events(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    let steps = [
        (
            1,
            10,
            "configure",
            "unconfigured",
            "configuring",
            "inactive",
        ),
        (3, 30, "activate", "inactive", "activating", "active"),
        (4, 40, "deactivate", "active", "deactivating", "inactive"),
        (2, 20, "cleanup", "inactive", "cleaningup", "unconfigured"),
        (
            5,
            50,
            "shutdown",
            "unconfigured",
            "shuttingdown",
            "finalized",
        ),
    ];
    for (id, success, label, start, via, goal) in steps {
        let before = ros.peer.system_now();
        assert!(remote.send(id, ""));
        assert_eq!(remote.state().label(), goal);
        let events = remote.events.next(2);
        let seen: Vec<_> = events
            .iter()
            .map(|e| {
                (
                    e.transition.id,
                    &*e.transition.label,
                    &*e.start_state.label,
                    &*e.goal_state.label,
                )
            })
            .collect();
        assert_eq!(
            seen,
            [
                (id, label, start, via),
                (success, "transition_success", via, goal)
            ]
        );
        assert!(events
            .iter()
            .all(|event| (before..=ros.peer.system_now())
                .contains(&TransitionEvent::from(event).stamp)));
    }
    assert_eq!(
        script.journal(),
        [
            "configure",
            "activate",
            "deactivate",
            "cleanup",
            "drop",
            "shutdown"
        ]
    );
    Ok(())
}

fn the_services_list_the_standard_states_and_edges(ros: &mut Ros) -> Result {
    let (_, remote) = Script::default().start_in(ros, State::Unconfigured);
    let states = ros
        .peer
        .create_client::<GetAvailableStates>("node/get_available_states")?;
    let ids: Vec<_> = states
        .call(Default::default(), PATIENCE)
        .wait()?
        .available_states
        .iter()
        .map(|state| state.id)
        .collect();
    assert_eq!(ids, [0, 1, 2, 3, 4, 10, 11, 12, 13, 14, 15]);
    let edges = |service: &str| -> Result<Vec<u8>> {
        let reply = ros
            .peer
            .create_client::<GetAvailableTransitions>(service)?
            .call(Default::default(), PATIENCE)
            .wait()?;
        Ok(reply
            .available_transitions
            .iter()
            .map(|edge| edge.transition.id)
            .collect())
    };
    assert_eq!(
        edges("node/get_transition_graph")?,
        [
            1, 10, 11, 12, 2, 20, 21, 22, 3, 30, 31, 32, 4, 40, 41, 42, 5, 6, 7, 50, 51, 52, 60,
            61, 62
        ]
    );
    for (state, available) in LEGAL {
        remote.walk_to(state);
        assert_eq!(edges("node/get_available_transitions")?, available);
    }
    Ok(())
}

const LEGAL: [(State, &[u8]); 4] = [
    (State::Unconfigured, &[1, 5]),
    (State::Inactive, &[2, 3, 6]),
    (State::Active, &[4, 7]),
    (State::Finalized, &[]),
];

fn an_illegal_request_runs_no_hook_and_gives_no_event(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    let long = "x".repeat(100_000);
    for (state, legal) in LEGAL {
        remote.walk_to(state);
        remote.events.take_settled();
        script.take_journal();
        for id in (0..=255).filter(|id| !legal.contains(id)) {
            assert!(!remote.send(id, ""), "{id} was accepted while {state}");
        }
        for label in [
            "Configure",
            "transition_success",
            "create",
            " ",
            "%s%n",
            "\u{1b}[2J\nforged",
            "é",
            &long,
        ] {
            assert!(
                !remote.send(legal.first().copied().unwrap_or(1), label),
                "{label} was accepted while {state}"
            );
        }
        assert_eq!(
            (
                remote.state(),
                remote.events.take_settled().len(),
                script.journal().len()
            ),
            (state, 0, 0)
        );
        let status =
            remote.expect_status(|status| status.state == state && status.rejection.is_some());
        assert_eq!(
            (status.rejection.unwrap().kind, status.failure),
            (FailureKind::NotAllowed, None)
        );
    }
    ros.expect_log("forged");
    assert!(ros
        .logs()
        .iter()
        .all(|line| !line.contains(char::is_control) && line.len() < 200));
    Ok(())
}

fn a_label_decides_and_the_id_is_ignored(ros: &mut Ros) -> Result {
    let (_, remote) = Script::default().start_in(ros, State::Unconfigured);
    assert!(remote.send(5, "configure"));
    assert!(!remote.send(3, "configure"));
    assert!(remote.send(5, "shutdown"));
    assert_eq!(remote.edges(4), [1, 10, 6, 50]);
    Ok(())
}

fn shutdown_runs_the_hooks_that_are_owed_in_order(ros: &mut Ros) -> Result {
    let cases: [(_, _, &[_]); 3] = [
        (State::Unconfigured, 5, &["shutdown"]),
        (State::Inactive, 6, &["shutdown", "cleanup", "drop"]),
        (
            State::Active,
            7,
            &["deactivate", "shutdown", "cleanup", "drop"],
        ),
    ];
    for (state, id, hooks) in cases {
        let script = Script::default();
        let (_, remote) = script.start_with(ros, script.options(state.label()), state);
        assert!(remote.send(id, ""));
        assert_eq!(
            (remote.edges(2), remote.state()),
            (vec![id, 50], State::Finalized)
        );
        assert_eq!(script.journal(), hooks);
    }
    Ok(())
}

fn a_failed_configure_or_activate_goes_back_and_can_be_retried(ros: &mut Ros) -> Result {
    let script = Script::default();
    script
        .on("configure", |_, _| {
            Err(anyhow!("no such port")).context("opening the lidar")
        })
        .on("activate", |_, _| bail!("not homed"));
    let (node, remote) = script.start_in(ros, State::Unconfigured);

    assert!(!remote.request(Transition::Configure));
    let failure = remote
        .expect_status(|status| status.failure_count == 1)
        .failure
        .unwrap();
    assert_eq!(
        (failure.kind, &*failure.reason),
        (
            FailureKind::Failed,
            "on_configure: opening the lidar: no such port"
        )
    );
    script.succeed("configure");
    assert!(remote.request(Transition::Configure));

    let error = node
        .request_transition(Transition::Activate)
        .wait()
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("{}/node is inactive: on_activate: not homed", ros.namespace)
    );
    script.succeed("activate");
    assert!(remote.request(Transition::Activate));

    assert_eq!(remote.edges(8), [1, 11, 1, 10, 3, 31, 3, 30]);
    assert_eq!(
        script.journal(),
        [
            "configure",
            "configure",
            "activate",
            "deactivate",
            "activate"
        ]
    );
    assert_eq!(
        remote
            .expect_status(|status| status.state == State::Active && status.recovered)
            .failure_count,
        2
    );
    Ok(())
}

fn an_explicit_refusal_keeps_the_state_but_cannot_stop_a_shutdown(ros: &mut Ros) -> Result {
    let script = Script::default();
    script
        .on("cleanup", |_, _| Err(refusal("still saving")))
        .on("deactivate", |_, _| Err(refusal("on a ramp")));
    script.on("shutdown", |_, _| Err(refusal("not now")));
    let (node, remote) = script.start_in(ros, State::Inactive);
    assert!(!remote.request(Transition::Cleanup));
    assert!(remote.request(Transition::Activate));
    assert!(!remote.request(Transition::Deactivate));
    node.call(|node, ctx| node.note_text(ctx, text("still working")))
        .wait()?;
    assert!(!remote.request(Transition::Shutdown));
    assert_eq!(
        (remote.edges(8), remote.state()),
        (vec![2, 21, 3, 30, 4, 41, 7, 51], State::Finalized)
    );
    assert_eq!(
        script.journal(),
        [
            "cleanup",
            "activate",
            "deactivate",
            "still working",
            "deactivate",
            "shutdown",
            "cleanup",
            "drop"
        ]
    );
    Ok(())
}

/// The hook itself plays the second client, so on both backends its calls fall inside the transition.
fn a_running_hook_delays_neither_get_state_nor_a_refusal(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    let second = Remote::connect(&ros.peer, "node");
    script.on("configure", move |script, _| {
        script.note(second.state().label());
        for id in [1, 3, 5, 10, 11, 12] {
            assert!(!second.send(id, ""));
        }
        assert!(!second.send(0, "transition_success"));
        second.expect_status(|status| {
            status
                .rejection
                .as_ref()
                .is_some_and(|rejection| rejection.kind == FailureKind::Busy)
        });
        second.peer.sleep_steady(ms(300));
        script.note("done");
        Ok(())
    });
    assert!(remote.request(Transition::Configure));
    assert_eq!(script.journal(), ["configure", "configuring", "done"]);
    assert_eq!(remote.edges(2), [1, 10]);
    script.succeed("configure");
    Ok(())
}

/// The first of a burst finds the node's thread asleep, and the others race with it.
fn bursts_of_requests_are_all_answered_and_run_a_hook_for_each_success(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote) = script.start_in(ros, State::Inactive);
    let mut successes = 0;
    for burst in 0..200 {
        let send = |i: u8| {
            remote
                .change_state
                .call(Remote::message(3 + (burst + i) % 2, ""), PATIENCE)
        };
        for reply in (0..=burst % 5).map(send).collect::<Vec<_>>() {
            successes += usize::from(reply.wait()?.success);
        }
    }
    let in_turn = ["activate", "deactivate"].into_iter().cycle();
    assert_eq!(
        script.journal(),
        in_turn.take(successes).collect::<Vec<_>>()
    );
    assert!(successes >= 50, "only {successes} requests succeeded");
    Ok(())
}

fn a_node_can_request_its_own_transitions(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.request_transition(Transition::Activate);
        ctx.create_timer(ms(1), |node, ctx| {
            node.script.note("tick");
            ctx.request_transition(Transition::Deactivate);
            Ok(())
        })?;
        Ok(())
    });
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    assert!(remote.request(Transition::Configure));
    assert_eq!(remote.edges(6), [1, 10, 3, 30, 4, 40]);
    assert_eq!(
        script.journal(),
        ["configure", "activate", "tick", "deactivate"]
    );
    Ok(())
}

fn autostart_configures_and_activates_and_stops_at_a_failure(ros: &mut Ros) -> Result {
    let (good, bad) = (Script::default(), Script::default());
    bad.on("configure", |_, _| bail!("no map"));
    let (_, remote) = ros.start::<Scripted>(good.options("good").arguments([
        "--ros-args",
        "-p",
        "autostart_node:=true",
    ]));
    remote.expect_state(State::Active);
    let (_, remote) = ros.start::<Scripted>(bad.options("bad").parameter("autostart_node", true));
    let status = remote
        .expect_status(|status| status.failure_count == 1 && status.state == State::Unconfigured);
    ros.settle();
    assert_eq!(
        (good.journal(), bad.journal(), status.rejection),
        (
            vec!["configure".into(), "activate".into()],
            vec!["configure".into()],
            None
        )
    );
    Ok(())
}

fn a_late_reader_learns_the_state(ros: &mut Ros) -> Result {
    let node = ros.add_node::<Scripted>(Script::default().options("node"))?;
    node.request_transition(Transition::Configure).wait()?;
    assert_eq!(
        Remote::connect(&ros.peer, "node")
            .expect_status(|_| true)
            .state,
        State::Inactive
    );
    Ok(())
}

fn ending_the_runtime_tears_down_once(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("deactivate", |_, _| Err(refusal("on a ramp")));
    let (node, _remote) = script.start_in(ros, State::Active);
    ros.end_runtime();
    assert_eq!(
        script.journal(),
        ["deactivate", "shutdown", "cleanup", "drop"]
    );
    // A handle that outlives its runtime answers, and starts nothing.
    assert_eq!(node.state(), State::Finalized);
    assert!(node
        .request_transition(Transition::Configure)
        .try_take()
        .unwrap()
        .is_err());
    assert!(node.inspect(|_| ()).try_take().unwrap().is_err());
    node.raise_fault(anyhow!("too late"));
    assert_eq!(script.journal().len(), 4);
    Ok(())
}
