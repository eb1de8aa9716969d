//! Tasks: long work that ends with its activation.

use std::time::Duration;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{rosgraph_msgs::msg::Clock, std_srvs::srv::Trigger},
    time, CallError, Interruption,
};

use crate::{
    ros::Ros,
    scripted::{text, texts, Script, Scripted, Text},
    support::{ms, Remote, PATIENCE},
};

on_both![
    a_long_task_is_no_stall_and_hands_its_value_to_the_node,
    deactivation_cuts_short_every_wait_of_a_task_and_is_no_fault,
    a_task_that_ignores_its_token_blocks_nothing_and_stays_silent_for_good,
    a_panic_or_an_error_in_a_task_leads_to_error_processing,
    a_task_runs_only_while_its_node_is_active,
    a_task_from_on_activate_finds_its_node_active,
    a_stopped_task_is_silent_and_its_value_is_not_delivered,
    a_queued_call_does_not_outlast_its_task,
    a_deactivation_that_stopped_a_task_cannot_be_refused,
    a_sleep_follows_simulated_time,
    a_stopped_task_cannot_move_its_node,
    a_stopped_task_can_still_raise_a_fault,
];

/// Has each activation start `work`.
fn spawn_on_activate(
    script: &Script,
    work: impl Fn(&Script, &StopToken) -> Result + Clone + Send + Sync + 'static,
) {
    script.on("activate", move |script, ctx| {
        let (script, work) = (script.clone(), work.clone());
        ctx.spawn_task("work", move |stop| work(&script, stop))
            .map(drop)
    });
}

fn deactivate_when(ros: &Ros, node: &NodeHandle<Scripted>, script: &Script, entry: &'static str) {
    let node = node.clone();
    ros.when(script.will_have(entry), move || {
        drop(node.request_transition(Transition::Deactivate));
    });
}

fn a_long_task_is_no_stall_and_hands_its_value_to_the_node(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("activate", |script, ctx| {
        ctx.create_timer(ms(20).once(), |node, _| {
            node.script.note("tick");
            Ok(())
        })?;
        let has_ticked = script.will_have("tick");
        let work = move |stop: &StopToken| {
            stop.wait_until("a tick", PATIENCE, has_ticked)?;
            stop.sleep(ms(1500))?;
            Ok("value")
        };
        ctx.spawn_task_then("work", work, |node, _, value| {
            node.script.note(value);
            Ok(())
        })
        .map(drop)
    });
    let options = script.options("node").parameter("stall_timeout", 1.0);
    let (node, remote) = script.start_with(ros, options, State::Inactive);
    assert!(remote.request(Transition::Activate));
    ros.expect("the value arrives", || script.has("value"));
    assert_eq!(script.journal(), ["activate", "tick", "value"]);
    assert_eq!(node.state(), State::Active);
    Ok(())
}

fn deactivation_cuts_short_every_wait_of_a_task_and_is_no_fault(ros: &mut Ros) -> Result {
    const AGES: Duration = Duration::from_secs(600);
    type Wait = fn(&StopToken, &Client<Trigger>) -> Result;
    let waits: [Wait; 6] = [
        |stop, _| Ok(stop.sleep(AGES)?),
        |stop, _| Ok(stop.wait_until("nothing", AGES, || false)?),
        |stop, _| Ok(stop.wait_for("nothing", AGES, std::future::pending())?),
        |stop, _| stop.wait_for_message::<Text>("silence", AGES).map(drop),
        |_, client| Ok(client.call(Default::default(), AGES).wait().map(drop)?),
        |stop, _| loop {
            stop.check()?;
        },
    ];
    let script = Script::default();
    let (node, remote) = script.start_in(ros, State::Inactive);
    for wait in waits {
        script.on("activate", move |script, ctx| {
            let (script, client) = (script.clone(), ctx.create_client("absent")?);
            ctx.spawn_task("work", move |stop| {
                script.note("waiting");
                wait(stop, &client).inspect_err(|_| script.note("cut short"))
            })
            .map(drop)
        });
        deactivate_when(ros, &node, &script, "waiting");
        assert!(remote.request(Transition::Activate));
        ros.expect("the wait ends", || script.has("cut short"));
        remote.expect_state(State::Inactive);
        script.take_journal();
    }
    ros.settle();
    assert_eq!((node.state(), script.causes()), (State::Inactive, vec![]));
    Ok(())
}

fn a_task_that_ignores_its_token_blocks_nothing_and_stays_silent_for_good(ros: &mut Ros) -> Result {
    let (script, out) = (
        Script::default(),
        ros.inbox::<Text>("out".transient_local()),
    );
    let peer = ros.peer.clone();
    script.on("configure", move |script, ctx| {
        let publisher = ctx.create_publisher::<Text>("out".transient_local().ungated())?;
        let (client, peer) = (ctx.create_client::<Trigger>("absent")?, peer.clone());
        script.on("activate", move |script, ctx| {
            script.succeed("activate");
            let (script, node) = (script.clone(), ctx.handle());
            let (publisher, client, peer) = (publisher.clone(), client.clone(), peer.clone());
            ctx.spawn_task("deaf", move |stop| {
                publisher.publish(text("before"))?;
                script.note("started");
                peer.wait_until(PATIENCE, || script.has("active again"));
                assert_eq!(stop.check(), Err(Interruption::Stopped));
                assert_eq!(publisher.publish(text("after"))?, Delivery::Dropped);
                let call = client.call(Default::default(), PATIENCE).wait();
                assert!(matches!(call, Err(CallError::Refused { .. })));
                drop(node.call(|_, _| -> Result { panic!("a stopped task reached the node") }));
                bail!("too late")
            })
            .map(drop)
        });
        Ok(())
    });
    let (node, remote) = script.start_in(ros, State::Inactive);
    deactivate_when(ros, &node, &script, "started");
    let (seen, handle, noted) = (script.clone(), node.clone(), script.clone());
    let (again, active) = (node.clone(), node.clone());
    let is_inactive = move || seen.has("deactivate") && handle.state() == State::Inactive;
    ros.when(is_inactive, move || {
        drop(again.request_transition(Transition::Activate));
    });
    let seen = script.clone();
    let is_active = move || seen.has("deactivate") && active.state() == State::Active;
    ros.when(is_active, move || noted.note("active again"));

    assert!(remote.request(Transition::Activate));
    ros.expect_log("task deaf failed after it was stopped: too late");
    assert_eq!(texts(out.next(1)), ["before"]);
    assert_eq!(out.take_settled(), []);
    assert_eq!((node.state(), script.causes()), (State::Active, vec![]));
    Ok(())
}

fn a_panic_or_an_error_in_a_task_leads_to_error_processing(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    type Failure = fn(&StopToken) -> Result;
    let failures: [Failure; 3] = [
        |_| panic!("boom"),
        |_| bail!("no device"),
        |stop| Ok(stop.wait_until("the device", ms(10), || false)?),
    ];
    for (count, failure) in failures.into_iter().enumerate() {
        spawn_on_activate(&script, move |_, stop| failure(stop));
        assert!(remote.request(Transition::Configure));
        remote.request(Transition::Activate);
        ros.expect("on_error runs", || script.causes().len() > count);
        remote.expect_state(State::Unconfigured);
    }
    assert_eq!(
        script.causes(),
        [
            "task work: panicked: boom",
            "task work: no device",
            "task work: timeout after 10ms of waiting for the device"
        ]
    );
    Ok(())
}

fn a_task_runs_only_while_its_node_is_active(ros: &mut Ros) -> Result {
    let spawn = |script: &Script, ctx: &mut Context<Scripted>| {
        let script = script.clone();
        ctx.spawn_task("early", move |_| {
            script.note("ran");
            Ok(())
        })
        .map(drop)
    };
    let script = Script::default();
    script.on("configure", spawn);
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    assert!(!remote.request(Transition::Configure));
    ros.expect_log("cannot start the task early while configuring");

    script.succeed("configure");
    script.on("activate", move |script, ctx| {
        spawn(script, ctx)?;
        ctx.sleep_steady(ms(50))?;
        bail!("not today")
    });
    assert!(remote.request(Transition::Configure));
    assert!(!remote.request(Transition::Activate));
    ros.settle();
    assert!(!script.has("ran"));
    Ok(())
}

fn a_stopped_task_is_silent_and_its_value_is_not_delivered(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("activate", |script, ctx| {
        let (script, out) = (script.clone(), ctx.create_publisher::<Text>("out")?);
        let work = move |stop: &StopToken| {
            script.note("started");
            assert!(stop.sleep(PATIENCE * 2).is_err());
            script.note(format!("{:?}", out.publish(text("late"))?));
            Ok(())
        };
        let task = ctx.spawn_task_then("work", work, |_, _, ()| bail!("delivered"))?;
        ctx.create_timer(ms(5), move |node, ctx| {
            if node.script.has("started") {
                ctx.stop_task(task);
            }
            Ok(())
        })
        .map(drop)
    });
    let (node, remote) = script.start_in(ros, State::Inactive);
    assert!(remote.request(Transition::Activate));
    ros.expect("the task ends", || script.has("Dropped"));
    ros.settle();
    assert_eq!(node.state(), State::Active);
    Ok(())
}

fn a_deactivation_that_stopped_a_task_cannot_be_refused(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("deactivate", |_, _| Err(refusal("busy")));
    spawn_on_activate(&script, |script, stop| {
        script.note("started");
        Ok(stop.sleep(PATIENCE * 2)?)
    });
    let (node, remote) = script.start_in(ros, State::Inactive);
    deactivate_when(ros, &node, &script, "started");
    assert!(remote.request(Transition::Activate));
    ros.expect_log("but the node must stop");
    remote.expect_state(State::Inactive);
    Ok(())
}

fn a_sleep_follows_simulated_time(ros: &mut Ros) -> Result {
    let script = Script::default();
    spawn_on_activate(&script, |script, stop| {
        script.note("started");
        stop.sleep(Duration::from_secs(1000))?;
        script.note(format!("woke at {:?}", stop.clock().now()));
        Ok(())
    });
    let options = script.options("node").parameter("use_sim_time", true);
    let (_, remote) = script.start_with(ros, options, State::Inactive);
    let (clock, peer) = (ros.matched_publisher::<Clock>("/clock"), ros.peer.clone());
    ros.when(script.will_have("started"), move || {
        let clock = std::sync::Arc::new(clock);
        for (step, seconds) in [(1, 999), (2, 1000), (3, 1000), (50, 1000)] {
            let (clock, now) = (clock.clone(), time::to_stamp(Duration::from_secs(seconds)));
            let tick = move || drop(clock.publish(Clock { clock: now }));
            peer.post_at(peer.steady_now() + ms(200 * step), tick)
                .detach();
        }
    });
    assert!(remote.request(Transition::Activate));
    ros.expect("the task wakes", || script.journal().len() == 3);
    assert_eq!(script.journal(), ["activate", "started", "woke at 1000s"]);
    Ok(())
}

#[test]
fn a_task_that_never_returns_does_not_hold_up_the_end_of_its_runtime() {
    let (mut ros, script) = (Ros::dds(), Script::default());
    spawn_on_activate(&script, |script, _| {
        script.note("started");
        while !script.has("released") {
            std::thread::sleep(ms(5));
        }
        Ok(())
    });
    let (_, remote) = script.start_in(&mut ros, State::Inactive);
    assert!(remote.request(Transition::Activate));
    ros.expect("the task starts", || script.has("started"));
    ros.end_runtime();
    assert!(script.has("drop"));
    script.note("released");
}

fn a_task_from_on_activate_finds_its_node_active(ros: &mut Ros) -> Result {
    // So many that the first would run while the last are being started.
    const TASKS: usize = 100;
    let script = Script::default();
    script.on("activate", |script, ctx| {
        script.take_journal();
        (0..TASKS).try_for_each(|_| {
            let (script, node) = (script.clone(), ctx.handle());
            let look = move |_: &StopToken| {
                script.note(node.state().to_string());
                Ok(())
            };
            ctx.spawn_task("look", look).map(drop)
        })
    });
    assert!(script
        .start_in(ros, State::Inactive)
        .1
        .request(Transition::Activate));
    ros.expect("every task has run", || script.journal().len() == TASKS);
    assert_eq!(script.journal(), ["active"; TASKS]);
    Ok(())
}

fn a_queued_call_does_not_outlast_its_task(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, _) = script.start_in(ros, State::Active);
    let stop_once_queued = node.call(|node, ctx| {
        let (script, handle) = (node.script.clone(), ctx.handle());
        let task = ctx.spawn_task("work", move |_| {
            drop(handle.call(|node, _| {
                node.script.note("drive");
                Ok(())
            }));
            script.note("queued");
            Ok(())
        })?;
        ctx.wait_until("the call", PATIENCE, || node.script.has("queued"))?;
        ctx.stop_task(task);
        Ok(())
    });
    stop_once_queued.wait()?;
    assert_eq!(
        node.inspect(|node| node.script.journal()).wait()?,
        ["queued"]
    );
    Ok(())
}

/// Starts a node whose task is stopped by a deactivation, and then goes on to do `late`.
fn after_its_stop(
    ros: &mut Ros,
    script: &Script,
    late: fn(&Script, &NodeHandle<Scripted>),
) -> (NodeHandle<Scripted>, Remote) {
    let (node, remote) = script.start_in(ros, State::Inactive);
    let own = node.clone();
    spawn_on_activate(script, move |script, stop| {
        script.note("started");
        assert!(stop.sleep(PATIENCE * 2).is_err());
        late(script, &own);
        Ok(())
    });
    deactivate_when(ros, &node, script, "started");
    assert!(remote.request(Transition::Activate));
    (node, remote)
}

fn a_stopped_task_cannot_move_its_node(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_node, remote) = after_its_stop(ros, &script, |script, own| {
        let refused = own.request_transition(Transition::Activate).try_take();
        script.note(refused.unwrap().unwrap_err().failure.reason);
    });
    ros.expect("the task is refused", || {
        script.has("the calling task has been stopped")
    });
    remote.expect_state(State::Inactive);
    assert!(script.causes().is_empty());
    Ok(())
}

fn a_stopped_task_can_still_raise_a_fault(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, _remote) = after_its_stop(ros, &script, |_, own| {
        own.raise_fault(anyhow!("the brake did not close"));
    });
    ros.expect("the node has recovered", || {
        node.state() == State::Unconfigured
    });
    let causes = script.causes();
    assert!(
        matches!(&causes[..], [cause] if cause.ends_with("the brake did not close")),
        "{causes:?}"
    );
    Ok(())
}
