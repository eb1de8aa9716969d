//! Several nodes in one process, a Tokio program as their host, and the rclrs node underneath.

use std::any::Any;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::std_srvs::srv::{Trigger, Trigger_Request},
    LifecycleClient,
};

use crate::{
    ros::Ros,
    scripted::{text, Script, Scripted, Text},
    services::{answer, server},
    support::{ms, Domain, PATIENCE},
};

on_both![a_node_that_fails_leaves_the_others_in_its_process_alone];

/// Starts a node that serves, ticks and listens, and returns a check that it still does all three.
fn start_bystander(ros: &mut Ros) -> Result<impl Fn(&Ros)> {
    let script = server();
    script.on("activate", |_, ctx| {
        ctx.create_subscription("words", Scripted::note_text)?;
        ctx.create_timer(ms(10), |node, ctx| node.note_text(ctx, text("tick")))
            .map(drop)
    });
    let (node, remote) = script.start_with(ros, script.options("bystander"), State::Active);
    let (words, client) = (
        ros.matched_publisher("words"),
        ros.peer.create_client::<Trigger>("reset")?,
    );
    #[cfg(feature = "bond")]
    let beats = ros.inbox::<rclrs_lifecycle::ros_env::bond::msg::Status>("bond");
    Ok(move |ros: &Ros| {
        script.take_journal();
        words.publish(text("hello")).unwrap();
        assert!(
            client
                .call(Default::default(), PATIENCE)
                .wait()
                .unwrap()
                .success
        );
        ros.expect("the bystander works", || {
            script.has("tick") && script.has("hello")
        });
        #[cfg(feature = "bond")]
        {
            assert!(beats
                .take()
                .iter()
                .all(|beat| beat.active || beat.id != "bystander"));
            beats.until(|beat| beat.id == "bystander" && beat.active);
        }
        assert_eq!(
            (remote.state(), node.status().failure),
            (State::Active, None)
        );
    })
}

fn a_node_that_fails_leaves_the_others_in_its_process_alone(ros: &mut Ros) -> Result {
    let check_bystander = start_bystander(ros)?;
    let script = Script::default();
    script.on("activate", |_, ctx| {
        ctx.create_timer(ms(1), |_, _| panic!("oops")).map(drop)
    });
    script.on("error", |_, _| panic!("oops again"));
    let (_, remote) = script.start_in(ros, State::Inactive);
    assert!(remote.request(Transition::Activate));
    remote.expect_state(State::Finalized);
    check_bystander(ros);
    Ok(())
}

#[test]
fn nodes_that_block_in_a_hook_or_callback_leave_the_others_in_their_process_alone() -> Result {
    fn block(script: &Script) -> Result {
        script.note("blocked");
        let started = std::time::Instant::now();
        while !script.has("go on") && started.elapsed() < PATIENCE {
            std::thread::sleep(ms(5));
        }
        Ok(())
    }
    let mut ros = Ros::dds();
    let check_bystander = start_bystander(&mut ros)?;
    let [in_hook, in_callback] = [(); 2].map(|()| Script::default());
    in_hook.on("configure", |script, _| block(script));
    in_callback.on("activate", |_, ctx| {
        ctx.create_timer(ms(1), |node, _| block(&node.script))
            .map(drop)
    });
    let mut start = |script: &Script, name| {
        ros.add_node::<Scripted>(
            script
                .options(name)
                .parameter("autostart_node", true)
                .parameter("stall_timeout", 0.2),
        )
    };
    let (configuring, stalled) = (
        start(&in_hook, "in_hook")?,
        start(&in_callback, "in_callback")?,
    );
    ros.expect("both are stuck", || {
        in_hook.has("blocked") && stalled.state() == State::Deactivating
    });
    check_bystander(&ros);
    let newcomer = Script::default();
    newcomer.start_with(&mut ros, newcomer.options("newcomer"), State::Active);
    assert_eq!(
        (configuring.state(), stalled.state()),
        (State::Configuring, State::Deactivating)
    );
    in_hook.note("go on");
    in_callback.note("go on");
    Ok(())
}

#[tokio::test(flavor = "current_thread")]
async fn a_tokio_program_hosts_a_node_and_talks_to_it() -> Result {
    let domain = Domain::claim();
    let (runtime, script, tokio) = (
        domain.runtime(),
        server(),
        tokio::runtime::Handle::current(),
    );
    let server =
        runtime.add_node::<Scripted>(script.options("server").parameter("autostart_node", true))?;
    let script = Script::default();
    for hook in ["configure", "deactivate"] {
        let tokio = tokio.clone();
        script.on(hook, move |script, ctx| {
            ctx.wait_for(
                "a spawned sleep",
                PATIENCE,
                tokio.spawn(async { tokio::time::sleep(ms(10)).await }),
            )??;
            let _inside = tokio.enter();
            ctx.wait_for("a sleep", PATIENCE, tokio::time::sleep(ms(10)))?;
            script.note("slept");
            Ok(())
        });
    }
    let node = runtime.add_node::<Scripted>(script.options("hosted"))?;
    let client = LifecycleClient::new(&runtime.add_plain_node("tokio")?, "server")?;
    client.wait_for_state(State::Active, PATIENCE).await?;

    node.request_transition(Transition::Configure).await?;
    node.request_transition(Transition::Activate).await?;
    let reset = node
        .call(|_, ctx| ctx.create_client::<Trigger>("reset"))
        .await?;
    let response = tokio::spawn(async move { reset.call(Default::default(), PATIENCE).await });
    assert_eq!(response.await??, answer(true, "done"));
    tokio::spawn(client.request_transition(Transition::Deactivate, PATIENCE)).await??;
    assert_eq!(server.state(), State::Inactive);

    tokio::task::spawn_blocking(|| runtime.shutdown()).await??;
    assert_eq!(
        script.journal(),
        [
            "configure",
            "slept",
            "activate",
            "deactivate",
            "slept",
            "shutdown",
            "cleanup",
            "drop"
        ]
    );
    Ok(())
}

#[tokio::test(flavor = "current_thread")]
async fn a_task_can_await_tokio_until_it_is_stopped() -> Result {
    let (domain, script, tokio) = (
        Domain::claim(),
        Script::default(),
        tokio::runtime::Handle::current(),
    );
    script.on("activate", move |script, ctx| {
        let (script, tokio) = (script.clone(), tokio.clone());
        ctx.spawn_task("sleeper", move |stop| {
            let _inside = tokio.enter();
            for duration in [ms(10), PATIENCE * 10] {
                script.note(format!(
                    "{:?}",
                    stop.wait_for("a sleep", PATIENCE, tokio::time::sleep(duration))
                ));
            }
            Ok(())
        })
        .map(drop)
    });
    let until = async |entry| {
        while !script.has(entry) {
            tokio::time::sleep(ms(5)).await;
        }
    };
    let runtime = domain.runtime();
    let node = runtime
        .add_node::<Scripted>(script.options("sleeper").parameter("autostart_node", true))?;
    tokio::time::timeout(PATIENCE, until("Ok(())")).await?;
    node.request_transition(Transition::Deactivate).await?;
    Ok(tokio::time::timeout(PATIENCE, until("Err(Interrupted(Stopped))")).await?)
}

#[tokio::test(flavor = "current_thread")]
async fn a_tokio_future_without_its_runtime_fails_the_hook_with_a_clear_reason() -> Result {
    let (domain, script) = (Domain::claim(), Script::default());
    script.on("configure", |_, ctx| {
        Ok(ctx.wait_for("a sleep", PATIENCE, async {
            tokio::time::sleep(ms(1)).await
        })?)
    });
    let runtime = domain.runtime();
    let node = runtime.add_node::<Scripted>(script.options("without_tokio"))?;
    let error = node
        .request_transition(Transition::Configure)
        .await
        .unwrap_err();
    assert!(
        error.state == State::Unconfigured
            && error
                .failure
                .reason
                .contains("must be called from the context of a Tokio"),
        "{error}"
    );
    Ok(())
}

#[test]
fn entities_made_on_the_rclrs_node_work_without_a_gate() -> Result {
    let script = Script::default();
    script.on("configure", |script, ctx| {
        let node = ctx.rclrs_node()?;
        let [heard, ticked, counted, working] = [(); 4].map(|()| script.clone());
        let worker = node.create_worker(0_u32);
        *ctx.resource::<Vec<Box<dyn Any + Send>>>()? = vec![
            Box::new(node.create_subscription("words", move |words: Text| heard.note(words.data))?),
            Box::new(
                node.create_service::<Trigger, _>("plain", |_: Trigger_Request| {
                    answer(true, "plain")
                })?,
            ),
            Box::new(node.create_timer_repeating(ms(10), move || ticked.note("tick"))?),
            Box::new(
                worker.create_subscription("words", move |count: &mut u32, _: Text| {
                    *count += 1;
                    counted.note(format!("counted {count}"));
                })?,
            ),
            Box::new(
                worker.create_timer_repeating(ms(10), move |count: &mut u32| {
                    working.note(format!("the worker has {count}"))
                })?,
            ),
            Box::new(worker),
        ];
        Ok(())
    });
    let mut ros = Ros::dds();
    script.start_with(
        &mut ros,
        script
            .options("node")
            .resource(Vec::<Box<dyn Any + Send>>::new()),
        State::Inactive,
    );
    let words = ros.matched_publisher("words");
    ros.expect("both subscriptions hear", || {
        words.publish(text("hello")).is_ok() && script.has("hello") && script.has("counted 1")
    });
    let has_count = |entry: &String| entry.starts_with("the worker has") && !entry.ends_with(" 0");
    ros.expect("both timers tick", || {
        script.has("tick") && script.journal().iter().any(has_count)
    });
    let client = ros.peer.create_client::<Trigger>("plain")?;
    assert_eq!(
        client.call(Default::default(), PATIENCE).wait()?,
        answer(true, "plain")
    );
    Ok(())
}
