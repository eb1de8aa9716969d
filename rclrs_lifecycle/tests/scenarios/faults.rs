//! Errors, panics and stalls: none is silent, and none leaves the node Active.

use std::sync::{Arc, Barrier, Mutex};

use rclrs_lifecycle::{prelude::*, FailureKind, Origin};

use crate::{
    ros::Ros,
    scripted::{text, texts, Script, Scripted, Text},
    support::ms,
};

on_both![
    a_fault_raised_at_rest_travels_existing_edges,
    two_faults_at_once_give_one_on_error,
    a_fault_raised_during_a_hook_decides_its_transition,
    a_fault_while_unconfigured_is_shown_and_changes_nothing,
    a_panic_in_any_hook_goes_to_error_processing,
    an_error_from_a_teardown_hook_goes_to_error_processing,
    a_panic_or_error_in_a_callback_goes_to_error_processing,
    a_panic_in_a_destructor_goes_to_error_processing,
    on_error_chooses_where_the_node_ends,
    on_error_gets_the_typed_error_its_chain_and_the_transition,
    a_fault_ignores_a_refusal_and_keeps_its_cause,
    a_call_from_before_a_fault_does_not_run_after_the_recovery,
    a_stalled_callback_closes_the_gates_and_is_named,
    a_stall_timeout_of_zero_never_stalls,
    a_tiny_stall_timeout_still_finds_a_stall,
    a_slow_callback_just_after_deactivation_is_no_stall,
];

fn a_fault_raised_at_rest_travels_existing_edges(ros: &mut Ros) -> Result {
    let cases: [(_, _, &[_]); 2] = [
        (
            State::Active,
            [4, 42, 60],
            &["deactivate", "error", "cleanup", "drop"],
        ),
        (State::Inactive, [2, 22, 60], &["error", "cleanup", "drop"]),
    ];
    for (state, edges, hooks) in cases {
        for from_timer in [false, true] {
            let script = Script::default();
            script.on("configure", |_, ctx| {
                let raise = |node: &mut Scripted, ctx: &mut Context<Scripted>| {
                    if node.script.take_journal() == ["raise"] {
                        ctx.raise_fault(anyhow!("overheated"));
                    }
                    Ok(())
                };
                ctx.create_timer(ms(5).ungated(), raise).map(drop)
            });
            let (node, remote) =
                script.start_with(ros, script.options(&format!("{state}_{from_timer}")), state);
            if from_timer {
                script.note("raise");
            } else {
                std::thread::spawn(move || node.raise_fault(anyhow!("overheated")))
                    .join()
                    .unwrap();
            }
            assert_eq!(remote.edges(3), edges);
            assert_eq!(script.journal(), hooks);
            let status = remote.expect_status(|status| status.state == State::Unconfigured);
            assert_eq!(
                (status.recovered, &*status.failure.unwrap().reason),
                (false, "raised fault: overheated")
            );
            remote.walk_to(State::Active);
        }
    }
    Ok(())
}

fn two_faults_at_once_give_one_on_error(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    for round in 1..=20 {
        remote.walk_to(State::Active);
        let start = Barrier::new(2);
        std::thread::scope(|threads| {
            for reason in ["left motor", "right motor"] {
                let (start, node) = (&start, &node);
                threads.spawn(move || {
                    start.wait();
                    node.raise_fault(anyhow!(reason));
                });
            }
        });
        remote.expect_state(State::Unconfigured);
        assert_eq!(script.causes().len(), round);
        let reason = node.status().failure.unwrap().reason;
        assert!(
            reason.contains("left motor") && reason.contains("right motor"),
            "{reason}"
        );
    }
    Ok(())
}

fn a_fault_raised_during_a_hook_decides_its_transition(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("activate", |_, ctx| {
        ctx.handle().raise_fault(anyhow!("emergency stop"));
        Ok(())
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    assert!(!remote.request(Transition::Activate));
    assert_eq!(remote.edges(3), [3, 32, 60]);
    assert_eq!(
        script.journal(),
        ["activate", "deactivate", "error", "cleanup", "drop"]
    );
    Ok(())
}

fn a_fault_while_unconfigured_is_shown_and_changes_nothing(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    node.raise_fault(anyhow!("unplugged"));
    ros.expect_log("unplugged");
    assert_eq!(
        remote
            .expect_status(|status| status.failure_count == 1)
            .state,
        State::Unconfigured
    );
    remote.walk_to(State::Active);
    assert_eq!(script.journal(), ["configure", "activate"]);
    Ok(())
}

type Case = (
    &'static str,
    State,
    Transition,
    [u8; 3],
    &'static [&'static str],
);

const SETUP: [Case; 2] = [
    (
        "configure",
        State::Unconfigured,
        Transition::Configure,
        [1, 12, 60],
        &["configure", "error"],
    ),
    (
        "activate",
        State::Inactive,
        Transition::Activate,
        [3, 32, 60],
        &["activate", "deactivate", "error", "cleanup", "drop"],
    ),
];
const TEARDOWN: [Case; 4] = [
    (
        "deactivate",
        State::Active,
        Transition::Deactivate,
        [4, 42, 60],
        &["deactivate", "error", "cleanup", "drop"],
    ),
    (
        "cleanup",
        State::Inactive,
        Transition::Cleanup,
        [2, 22, 60],
        &["cleanup", "error", "drop"],
    ),
    (
        "shutdown",
        State::Active,
        Transition::Shutdown,
        [7, 52, 60],
        &["deactivate", "shutdown", "error", "cleanup", "drop"],
    ),
    (
        "deactivate",
        State::Active,
        Transition::Shutdown,
        [7, 52, 60],
        &["deactivate", "error", "cleanup", "drop"],
    ),
];

fn break_hooks(ros: &mut Ros, cases: &[Case], kind: FailureKind, fail: fn() -> Result) {
    for &(hook, state, transition, edges, hooks) in cases {
        let script = Script::default();
        let (_, remote) =
            script.start_with(ros, script.options(&format!("{hook}_{transition}")), state);
        script.on(hook, move |_, _| fail());
        assert!(!remote.request(transition), "a recovery is not a success");
        assert_eq!(
            (remote.edges(3), remote.state()),
            (edges.to_vec(), State::Unconfigured)
        );
        assert_eq!(script.journal(), hooks);
        let failure = remote
            .expect_status(|status| status.failure_count == 1)
            .failure
            .unwrap();
        assert_eq!(failure.kind, kind);
        assert!(
            failure.reason.starts_with(&format!("on_{hook}: ")) && failure.reason.ends_with("boom"),
            "{failure}"
        );
        ros.expect_log(&failure.reason);
        script.succeed(hook);
    }
}

fn a_panic_in_any_hook_goes_to_error_processing(ros: &mut Ros) -> Result {
    break_hooks(
        ros,
        &[&SETUP[..], &TEARDOWN].concat(),
        FailureKind::Panic,
        || panic!("boom"),
    );
    Ok(())
}

fn an_error_from_a_teardown_hook_goes_to_error_processing(ros: &mut Ros) -> Result {
    break_hooks(ros, &TEARDOWN, FailureKind::Error, || bail!("boom"));
    break_hooks(ros, &SETUP, FailureKind::Error, || Err(fault("boom")));
    Ok(())
}

fn a_panic_or_error_in_a_callback_goes_to_error_processing(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_subscription("input", |_, ctx, message: Text| match &*message.data {
            "panic" => panic!("in a subscription"),
            "error" => bail!("in a subscription"),
            _ => ctx
                .create_timer(ms(1), |_, _| panic!("in a timer"))
                .map(drop),
        })
        .map(drop)
    });
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    let subscription = format!("subscription {}/input: ", ros.namespace);
    for (message, start, end) in [
        ("panic", &*subscription, "panicked: in a subscription"),
        ("error", &subscription, "input: in a subscription"),
        ("timer", "timer ", "panicked: in a timer"),
        ("call", "NodeHandle::call", "panicked: in a call"),
    ] {
        remote.walk_to(State::Active);
        script.take_journal();
        let input = ros.matched_publisher("input");
        match message {
            "call" => assert!(node.call::<()>(|_, _| panic!("in a call")).wait().is_err()),
            _ => input.publish(text(message))?,
        }
        remote.expect_state(State::Unconfigured);
        assert_eq!(script.journal(), ["deactivate", "error", "cleanup", "drop"]);
        let cause = script.causes().pop().unwrap();
        assert!(cause.starts_with(start) && cause.ends_with(end), "{cause}");
        ros.expect_log(&cause);
        ros.expect("the subscription has left", || {
            ros.endpoints("input").1 == 0
        });
    }
    Ok(())
}

fn a_panic_in_a_destructor_goes_to_error_processing(ros: &mut Ros) -> Result {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let bomb = Bomb;
        ctx.create_subscription("input", move |_, _, _: Text| {
            let _ = &bomb;
            Ok(())
        })
        .map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    assert!(!remote.request(Transition::Cleanup));
    assert_eq!(
        (remote.edges(3), script.causes()),
        (
            vec![2, 22, 60],
            vec!["on_cleanup: panicked: in a destructor".into()]
        )
    );
    Ok(())
}

fn on_error_chooses_where_the_node_ends(ros: &mut Ros) -> Result {
    let (permanent, panicking, dirty) = (Script::default(), Script::default(), Script::default());
    permanent.make_faults_permanent();
    panicking.on("error", |_, _| panic!("again"));
    dirty.on("cleanup", |_, _| bail!("the port will not close"));
    for (name, script, edge) in [
        ("permanent", permanent, 61),
        ("panicking", panicking, 62),
        ("dirty", dirty, 62),
    ] {
        let (node, remote) = script.start_with(ros, script.options(name), State::Active);
        node.raise_fault(anyhow!("encoder broken"));
        assert_eq!(
            (remote.edges(3), remote.state()),
            (vec![4, 42, edge], State::Finalized)
        );
        assert_eq!(script.journal(), ["deactivate", "error", "cleanup", "drop"]);
    }
    Ok(())
}

fn on_error_gets_the_typed_error_its_chain_and_the_transition(ros: &mut Ros) -> Result {
    type Seen = Arc<Mutex<Option<(Option<std::io::ErrorKind>, Vec<String>, Origin, State, bool)>>>;
    struct Lidar;
    impl LifecycleNode for Lidar {
        fn on_configure(_: &mut Context<Self>) -> Result<Self> {
            Err(std::io::Error::from(std::io::ErrorKind::TimedOut))
                .context("opening the lidar")
                .context(Fault)
        }

        fn on_error(
            node: Option<&mut Self>,
            ctx: &mut Context<Self>,
            cause: &Cause,
        ) -> Result<Recovery> {
            let kind = cause
                .error
                .downcast_ref::<std::io::Error>()
                .map(std::io::Error::kind);
            let chain = cause.error.chain().map(ToString::to_string).collect();
            *ctx.resource::<Seen>()?.lock().unwrap() = Some((
                kind,
                chain,
                cause.origin.clone(),
                cause.state,
                node.is_some(),
            ));
            Ok(Recovery::Unconfigured)
        }
    }
    let seen = Seen::default();
    let (_, remote) = ros.start::<Lidar>(NodeOptions::new("lidar").resource(Arc::clone(&seen)));
    assert!(!remote.request(Transition::Configure));
    let chain = ["fault", "opening the lidar", "timed out"]
        .map(String::from)
        .to_vec();
    let expected = (
        Some(std::io::ErrorKind::TimedOut),
        chain,
        Origin::Hook(Transition::Configure),
        State::Unconfigured,
        false,
    );
    assert_eq!(seen.lock().unwrap().take(), Some(expected));
    Ok(())
}

fn a_fault_ignores_a_refusal_and_keeps_its_cause(ros: &mut Ros) -> Result {
    let script = Script::default();
    script
        .on("deactivate", |_, _| Err(refusal("on a ramp")))
        .on("cleanup", |_, _| Err(refusal("still saving")));
    let (node, remote) = script.start_in(ros, State::Active);
    node.raise_fault(anyhow!("overheated"));
    assert_eq!(
        (remote.edges(3), script.causes()),
        (vec![4, 42, 60], vec!["raised fault: overheated".into()])
    );
    assert_eq!(script.journal(), ["deactivate", "error", "cleanup", "drop"]);
    Ok(())
}

fn a_stalled_callback_closes_the_gates_and_is_named(ros: &mut Ros) -> Result {
    let (script, peer) = (Script::default(), ros.peer.clone());
    script.on("configure", move |_, ctx| {
        let (out, peer) = (ctx.create_publisher::<Text>("out")?, peer.clone());
        ctx.create_subscription("input", move |node, ctx, _: Text| {
            out.publish(text("early"))?;
            crate::support::expect(&peer, "the stall is noticed", || {
                ctx.state() != State::Active
            });
            assert_eq!(
                (
                    out.publish(text("late"))?,
                    ctx.handle().status().failure.unwrap().kind
                ),
                (Delivery::Dropped, FailureKind::Stall)
            );
            node.script.note("returned");
            Ok(())
        })
        .map(drop)
    });
    let out = ros.inbox("out");
    let (_, remote) = script.start_with(
        ros,
        script.options("node").parameter("stall_timeout", 0.5),
        State::Active,
    );
    ros.matched_publisher("input").publish(text("block"))?;
    assert_eq!(remote.edges(3), [4, 42, 60]);
    assert_eq!(
        script.journal(),
        ["returned", "deactivate", "error", "cleanup", "drop"]
    );
    assert_eq!(texts(out.take_settled()), ["early"]);
    ros.expect_log(&format!("subscription {}/input: stalled", ros.namespace));
    Ok(())
}

fn a_stall_timeout_of_zero_never_stalls(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote) = script.start_with(
        ros,
        script.options("node").parameter("stall_timeout", 0),
        State::Active,
    );
    let peer = ros.peer.clone();
    let block = node.call(move |_, _| {
        peer.sleep_steady(ms(4500));
        Ok(())
    });
    block.wait()?;
    assert_eq!(
        (remote.state(), node.status().failure),
        (State::Active, None)
    );
    Ok(())
}

fn a_call_from_before_a_fault_does_not_run_after_the_recovery(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("error", |_, ctx| {
        ctx.request_transition(Transition::Configure);
        ctx.request_transition(Transition::Activate);
        Ok(())
    });
    let (node, _) = script.start_in(ros, State::Active);
    let queue_and_fail = node.call(|_, ctx| {
        let queued = ctx.handle().call(|_, _| Ok("drive"));
        ctx.raise_fault(anyhow!("overheated"));
        Ok(queued)
    });
    let refusal = queue_and_fail.wait()?.wait().unwrap_err().to_string();
    assert!(
        refusal.ends_with("has been deactivated since the call was made"),
        "{refusal}"
    );
    assert_eq!(node.state(), State::Active);
    Ok(())
}

fn a_slow_callback_just_after_deactivation_is_no_stall(ros: &mut Ros) -> Result {
    let script = Script::default();
    let options = script.options("node").parameter("stall_timeout", 0.5);
    let (node, remote) = script.start_with(ros, options, State::Active);
    assert!(remote.request(Transition::Deactivate));
    let peer = ros.peer.clone();
    node.inspect(move |_| peer.sleep_steady(ms(1200))).wait()?;
    assert_eq!(
        (node.state(), node.status().failure),
        (State::Inactive, None)
    );
    Ok(())
}

#[test]
fn a_panic_in_the_destructor_of_a_resource_fails_the_shutdown_and_aborts_nothing() -> Result {
    struct Device;
    impl Drop for Device {
        fn drop(&mut self) {
            panic!("the port is gone");
        }
    }
    let domain = crate::support::Domain::claim();
    let runtime = domain.runtime();
    runtime.add_node::<Scripted>(NodeOptions::new("with_device").resource(Device))?;
    let error = runtime.shutdown().unwrap_err();
    assert_eq!(error.to_string(), "a node failed while shutting down");
    Ok(())
}

fn a_tiny_stall_timeout_still_finds_a_stall(ros: &mut Ros) -> Result {
    let script = Script::default();
    let options = script.options("node").parameter("stall_timeout", 1e-9);
    let (node, _) = script.start_with(ros, options, State::Active);
    drop(node.call(|_, ctx| Ok(ctx.sleep_steady(crate::support::PATIENCE * 2)?)));
    ros.expect_log("stalled: it has not returned within 10ms");
    Ok(())
}
