//! Waiting in a hook or callback, and what ends it.

use std::time::Duration;

use rclrs_lifecycle::{
    prelude::*, ros_env::std_srvs::srv::Trigger, FailureKind, Interruption, WaitError,
};

use crate::{
    ros::Ros,
    scripted::{text, Script, Scripted, Text},
    support::{ms, Domain, PATIENCE},
};

on_both![
    a_wait_that_times_out_fails_the_transition_and_a_retry_can_succeed,
    a_wait_for_a_message_passes_the_gate_and_leaves_the_subscription_its_sample,
    a_wait_can_pass_over_messages_that_are_not_wanted,
    a_wait_for_a_message_says_what_is_in_the_way,
    a_fault_cuts_every_kind_of_wait_short,
    a_fault_does_not_cut_short_the_teardown_that_answers_it,
    a_stall_cuts_short_the_wait_that_caused_it,
    a_node_that_blocks_on_itself_gets_an_error,
];

const FOR_EVER: Duration = Duration::MAX;

fn a_wait_that_times_out_fails_the_transition_and_a_retry_can_succeed(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("activate", |script, ctx| {
        Ok(ctx.wait_until("the transform", ms(50), || script.has("transform"))?)
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    assert!(!remote.request(Transition::Activate));
    assert_eq!(remote.state(), State::Inactive);
    let failure = remote
        .expect_status(|status| status.failure.is_some())
        .failure
        .unwrap();
    assert_eq!(
        failure.reason,
        "on_activate: timeout after 50ms of waiting for the transform"
    );
    script.note("transform");
    assert!(remote.request(Transition::Activate));
    Ok(())
}

fn a_wait_for_a_message_passes_the_gate_and_leaves_the_subscription_its_sample(
    ros: &mut Ros,
) -> Result {
    let map = ros.peer.create_publisher::<Text>("map".latched_qos())?;
    map.publish(text("the map"))?;
    let script = Script::default();
    script.on("configure", |script, ctx| {
        ctx.create_subscription("map".latched_qos(), Scripted::note_text)?;
        let map: Text = ctx.wait_for_message("map".latched_qos(), PATIENCE)?;
        script.note(format!("waited for {}", map.data));
        Ok(())
    });
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    remote.walk_to(State::Active);
    ros.expect("the map is delivered", || script.has("the map"));
    ros.settle();
    assert_eq!(
        script.journal(),
        ["configure", "waited for the map", "activate", "the map"]
    );
    ros.expect("the wait's own subscription is gone", || {
        ros.endpoints("map") == (1, 1)
    });
    Ok(())
}

fn a_wait_can_pass_over_messages_that_are_not_wanted(ros: &mut Ros) -> Result {
    let frames = ros
        .peer
        .create_publisher::<Text>("frames".latched_qos().keep_last(5))?;
    for frame in ["odom", "map", "laser"] {
        frames.publish(text(frame))?;
    }
    let script = Script::default();
    script.on("configure", |script, ctx| {
        let topic = "frames".latched_qos().keep_last(5);
        script.note(
            ctx.wait_for_message_that(topic, PATIENCE, |frame: &Text| frame.data == "map")?
                .data,
        );
        ctx.wait_for_message_that(topic, ms(1000), |_: &Text| false)
            .map(drop)
    });
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    assert!(!remote.request(Transition::Configure));
    assert_eq!(script.journal(), ["configure", "map"]);
    assert!(node
        .status()
        .failure
        .unwrap()
        .reason
        .ends_with("3 came, and none was wanted"));
    Ok(())
}

fn a_wait_for_a_message_says_what_is_in_the_way(ros: &mut Ros) -> Result {
    let _scan = ros
        .peer
        .create_publisher::<Text>("scan".sensor_data_qos())?;
    let map = ros.peer.create_publisher::<Text>("map".latched_qos())?;
    map.publish(text("the map"))?;
    for (topic, advice) in [
        (
            "scan",
            "differs in reliability: the publisher is best effort",
        ),
        (
            "map",
            "latches it, but only latched_qos() receives what was sent before",
        ),
        ("mpa", "published with this type: "),
    ] {
        let script = Script::default();
        let map = map.topic().to_owned();
        script.on("configure", move |_, ctx| {
            let scan = map.replace("map", "scan");
            let is_known = |topic| {
                ctx.graph()
                    .publishers(topic)
                    .unwrap()
                    .iter()
                    .any(|peer| peer.node.ends_with("peer"))
            };
            ctx.wait_until("discovery", PATIENCE, || is_known(&map) && is_known(&scan))?;
            ctx.wait_for_message::<Text>(topic, ms(50)).map(drop)
        });
        let (node, remote) = script.start_with(ros, script.options(topic), State::Unconfigured);
        assert!(!remote.request(Transition::Configure));
        let reason = node.status().failure.unwrap().reason;
        assert!(
            reason.contains("timeout after 50ms") && reason.contains(advice),
            "{reason}"
        );
    }
    Ok(())
}

type Wait = fn(&mut Context<Scripted>) -> Result;

/// Every way to wait, each for something that never comes.
const WAITS: [Wait; 7] = [
    |ctx| Ok(ctx.sleep_steady(FOR_EVER)?),
    |ctx| Ok(ctx.wait_until("nothing", FOR_EVER, || false)?),
    |ctx| Ok(ctx.wait_for("nothing", FOR_EVER, std::future::pending::<()>())?),
    |ctx| ctx.wait_for_message::<Text>("nothing", FOR_EVER).map(drop),
    |ctx| {
        let client = ctx.create_client::<Trigger>("nothing")?;
        Ok(ctx.wait_for_service(&client, FOR_EVER)?)
    },
    |ctx| {
        Ok(ctx
            .create_client::<Trigger>("nothing")?
            .call(Default::default(), FOR_EVER)
            .wait()
            .map(drop)?)
    },
    |ctx| {
        Ok(ctx
            .create_lifecycle_client("nobody")?
            .wait_for_state(State::Active, FOR_EVER)
            .wait()?)
    },
];

fn note_interruption(script: &Script, result: Result) -> Result {
    let error = result.unwrap_err();
    script.note(format!(
        "{:?}",
        error
            .chain()
            .find_map(|cause| cause.downcast_ref::<Interruption>())
    ));
    Err(error)
}

fn a_fault_cuts_every_kind_of_wait_short(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    for wait in WAITS {
        let (peer, node) = (ros.peer.clone(), node.clone());
        script.on("configure", move |script, ctx| {
            let node = node.clone();
            peer.post_at(peer.steady_now() + ms(20), move || {
                node.raise_fault(anyhow!("smoke"))
            })
            .detach();
            note_interruption(script, wait(ctx))
        });
        assert!(!remote.request(Transition::Configure));
        assert_eq!(script.take_journal(), ["configure", "Some(Fault)", "error"]);
    }
    assert_eq!(script.causes(), ["raised fault: smoke"; WAITS.len()]);
    script.succeed("configure");
    Ok(())
}

#[test]
fn a_signal_cuts_every_kind_of_wait_short_and_is_no_fault() -> Result {
    let domain = Domain::claim();
    let runtime = domain.runtime();
    let (peer, mut scripts) = (runtime.add_plain_node("peer")?, Vec::new());
    for (index, wait) in WAITS.into_iter().enumerate() {
        let [in_hook, in_callback] = [(); 2].map(|()| Script::default());
        in_hook.on("configure", move |script, ctx| {
            script.note("waiting");
            note_interruption(script, wait(ctx))
        });
        in_callback.on("activate", move |_, ctx| {
            let tick = move |node: &mut Scripted, ctx: &mut Context<Scripted>| {
                node.script.note("waiting");
                note_interruption(&node.script, wait(ctx))
            };
            ctx.create_timer(ms(1), tick).map(drop)
        });
        for (name, script) in [("hook", in_hook), ("callback", in_callback)] {
            let options = script.options(&format!("waits_in_{name}{index}"));
            runtime.add_node::<Scripted>(
                options
                    .parameter("autostart_node", true)
                    .parameter("stall_timeout", 0.0),
            )?;
            scripts.push(script);
        }
    }
    assert!(peer.wait_until(PATIENCE, || scripts
        .iter()
        .all(|script| script.has("waiting"))));
    runtime.shutdown()?;
    for script in scripts {
        assert!(
            script.has("Some(Signal)") && script.has("shutdown") && !script.has("error"),
            "{:?}",
            script.journal()
        );
    }
    Ok(())
}

#[test]
fn after_a_signal_each_teardown_hook_can_wait_for_two_seconds() -> Result {
    let script = Script::default();
    for hook in ["deactivate", "cleanup"] {
        script.on(hook, |script, ctx| {
            let started = ctx.clock().steady_now();
            ctx.sleep_steady(ms(1500))?;
            assert_eq!(
                ctx.sleep_steady(FOR_EVER),
                Err(WaitError::Interrupted(Interruption::Signal))
            );
            script.note(format!("{:?}", ctx.clock().steady_now() - started));
            Ok(())
        });
    }
    let mut ros = Ros::mock();
    script.start_in(&mut ros, State::Active);
    ros.end_runtime();
    assert_eq!(
        script.journal(),
        ["deactivate", "2s", "shutdown", "cleanup", "2s", "drop"]
    );
    Ok(())
}

fn a_fault_does_not_cut_short_the_teardown_that_answers_it(ros: &mut Ros) -> Result {
    let script = Script::default();
    for hook in ["deactivate", "error", "cleanup"] {
        script.on(hook, |script, ctx| {
            Ok(ctx.sleep_steady(ms(10)).map(|()| script.note("slept"))?)
        });
    }
    let (node, remote) = script.start_in(ros, State::Active);
    node.raise_fault(anyhow!("smoke"));
    remote.expect_state(State::Unconfigured);
    assert_eq!(
        script.journal(),
        [
            "deactivate",
            "slept",
            "error",
            "slept",
            "cleanup",
            "slept",
            "drop"
        ]
    );
    Ok(())
}

fn a_stall_cuts_short_the_wait_that_caused_it(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("activate", |_, ctx| {
        ctx.create_timer(ms(1), |_, ctx| Ok(ctx.sleep_steady(FOR_EVER)?))
            .map(drop)
    });
    let (node, remote) = script.start_with(
        ros,
        script.options("node").parameter("stall_timeout", 0.5),
        State::Inactive,
    );
    assert!(remote.request(Transition::Activate));
    remote.expect_state(State::Unconfigured);
    let failure = node.status().failure.unwrap();
    assert!(
        failure.kind == FailureKind::Stall && !failure.reason.contains("; then"),
        "{failure}"
    );
    Ok(())
}

fn a_node_that_blocks_on_itself_gets_an_error(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote) = script.start_in(ros, State::Active);
    let errors = node.call(|_, ctx| {
        let inspected = ctx.handle().inspect(|_| ()).wait().unwrap_err();
        Ok([
            inspected.to_string(),
            ctx.handle()
                .request_transition(Transition::Deactivate)
                .wait()
                .unwrap_err()
                .interruption
                .unwrap()
                .to_string(),
        ])
    });
    for error in errors.wait()? {
        assert!(
            error.ends_with("a node cannot block on work for its own thread"),
            "{error}"
        );
    }
    remote.expect_state(State::Inactive);

    let (client, noted) = (
        ros.peer.create_client::<Trigger>("nothing")?,
        script.clone(),
    );
    ros.peer.post(move || {
        noted.note(format!(
            "{:?}",
            client.call(Default::default(), FOR_EVER).wait().err()
        ))
    });
    ros.expect("a plain node is told too", || {
        script.has("Some(Interrupted(OwnThread))")
    });
    Ok(())
}

#[test]
fn a_signal_is_no_fault_of_a_callback_that_waits_for_another_nodes_transition() -> Result {
    let (domain, slow, script) = (Domain::claim(), Script::default(), Script::default());
    let (runtime, done) = (domain.runtime(), script.clone());
    let peer = runtime.add_plain_node("peer")?;
    let sleeper = peer.clone();
    slow.on("configure", move |_, _| {
        sleeper.wait_until(PATIENCE, || done.has("deactivate"));
        Ok(())
    });
    let other = runtime.add_node::<Scripted>(slow.options("slow"))?;
    script.on("activate", move |_, ctx| {
        let other = other.clone();
        ctx.create_timer(ms(1), move |_, _| {
            Ok(other.request_transition(Transition::Configure).wait()?)
        })
        .map(drop)
    });
    runtime.add_node::<Scripted>(
        script
            .options("waiting")
            .parameter("autostart_node", true)
            .parameter("stall_timeout", 0.0),
    )?;
    assert!(peer.wait_until(PATIENCE, || slow.has("configure")));
    runtime.shutdown()?;
    assert!(!script.has("error"));
    Ok(())
}
