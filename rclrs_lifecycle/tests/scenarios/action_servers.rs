//! What the client of an action server sees.

mod endings;
mod protocol;

use std::sync::{Arc, Mutex};

use rclrs_lifecycle::{
    prelude::*,
    ActionOptions, GoalError,
    GoalStatus::{Aborted, Canceled, Succeeded},
    WhenBusy,
};

use crate::{
    goals::{
        count_down_in_a_task, count_down_on_a_timer, ending, feedback, result, start, steps, Wait,
        ENDLESS,
    },
    ros::Ros,
    scripted::{text, texts, Script, Text},
    support::{ms, PATIENCE},
};

on_both![
    a_goal_gives_its_feedback_and_then_its_result,
    goals_are_rejected_unless_active_and_never_run_later,
    a_rejected_goal_leaves_the_live_one_alone,
    a_canceled_timer_goal_ends_with_its_authors_result,
    a_canceled_task_can_still_publish_a_stop,
    a_newer_goal_aborts_the_older_and_their_tasks_never_overlap,
    a_preempted_task_that_ignores_its_token_is_silenced_and_left_behind,
    a_busy_server_can_reject_or_run_both,
    every_way_out_of_active_ends_a_goal_and_a_stop_is_the_last_message,
    a_kept_handle_is_dead_after_a_later_activation,
    a_stalled_node_still_ends_its_goals,
    a_panic_in_a_goal_aborts_it_and_leads_to_error_processing,
    a_dropped_request_is_rejected_and_a_dropped_handle_aborted,
    every_goal_of_a_burst_ends_and_the_last_one_wins,
    an_action_is_remapped_by_its_name_and_leaves_the_graph_at_cleanup,
];

#[track_caller]
fn assert_rejected(client: &ActionClient<Wait>, count: i32) {
    let ending = client.send_goal(steps(count), PATIENCE).wait();
    assert!(
        matches!(ending, Err(GoalError::Rejected { .. })),
        "{ending:?}"
    );
}

fn a_goal_gives_its_feedback_and_then_its_result(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_action_server("by_task", count_down_in_a_task)?;
        ctx.create_action_server("by_timer", count_down_on_a_timer)
            .map(drop)
    });
    script.start_in(ros, State::Active);
    for name in ["by_task", "by_timer"] {
        let goal = start(&ros.action_client(name), 3);
        assert_eq!(ending(&goal), (Succeeded, 3));
        assert_eq!(goal.take_feedback(), [2, 1, 0].map(feedback));
    }
    ros.settle();
    assert_eq!(
        script.journal(),
        ["goal 3", "tick 3", "tick 3", "tick 3", "tick 3"]
    );
    Ok(())
}

fn goals_are_rejected_unless_active_and_never_run_later(ros: &mut Ros) -> Result {
    let script = Script::serving("wait", count_down_on_a_timer);
    script.on("activate", |script, ctx| {
        Ok(ctx.wait_until("the test", PATIENCE, || script.has("go on"))?)
    });
    let (node, remote) = script.start_in(ros, State::Inactive);
    let client = ros.action_client("wait");
    assert_rejected(&client, 1);
    ros.expect_log("/wait rejected a goal: the node is not active");

    let (during_the_hook, noted) = (client.clone(), script.clone());
    let (sender, receiver) = std::sync::mpsc::channel();
    let peer = ros.peer.clone();
    ros.when(script.will_have("activate"), move || {
        let goal = during_the_hook.send_goal(steps(2), PATIENCE);
        sender.send(goal.clone()).unwrap();
        Ros::when_on(peer, move || goal.has_ended(), move || noted.note("go on"));
    });
    node.request_transition(Transition::Activate).wait()?;
    assert!(matches!(
        receiver.recv()?.wait(),
        Err(GoalError::Rejected { .. })
    ));

    assert_eq!(ending(&start(&client, 0)), (Succeeded, 0));
    assert!(remote.request(Transition::Deactivate));
    assert_rejected(&client, 3);
    assert_eq!(
        script.journal(),
        ["activate", "go on", "goal 0", "tick 0", "deactivate"]
    );
    Ok(())
}

fn a_rejected_goal_leaves_the_live_one_alone(ros: &mut Ros) -> Result {
    let script = Script::serving("wait", |node, ctx, request| match request.goal().time.sec {
        ..0 => count_down_in_a_task(node, ctx, request),
        _ => count_down_on_a_timer(node, ctx, request),
    });
    script.start_in(ros, State::Active);
    let client = ros.action_client("wait");
    let live = start(&client, ENDLESS);
    assert_rejected(&client, -1);
    ros.expect_log("/wait rejected a goal: it is negative");
    live.cancel();
    assert_eq!(ending(&live), (Canceled, -1));
    Ok(())
}

fn a_canceled_timer_goal_ends_with_its_authors_result(ros: &mut Ros) -> Result {
    // No tick comes in this test's time, so only the cancel itself can run the callback.
    let script = Script::serving("wait", |_, ctx, request| {
        ctx.create_goal_timer(request.accept(), PATIENCE * 2, |_, _, goal| {
            assert!(goal.is_cancel_requested() && goal.is_live());
            assert_eq!(
                goal.finish(GoalOutcome::Canceled(result(7))),
                Delivery::Sent
            );
            assert_eq!(
                goal.finish(GoalOutcome::Succeeded(result(8))),
                Delivery::Dropped
            );
            Ok(())
        })
        .map(drop)
    });
    let (node, _) = script.start_in(ros, State::Active);
    let client = ros.action_client("wait");
    // The second is canceled before it is accepted.
    for goal in [
        |client| start(client, 1),
        |client: &ActionClient<Wait>| client.send_goal(steps(1), PATIENCE),
    ] {
        let goal = goal(&client);
        goal.cancel();
        assert_eq!(ending(&goal), (Canceled, 7));
    }
    assert_eq!(node.state(), State::Active);
    Ok(())
}

/// Serves goals as tasks that drive on `out` until they are stopped, and then brake.
fn driving_server(ros: &mut Ros) -> (Script, crate::support::Inbox<Text>) {
    let (script, out) = (Script::default(), ros.inbox("out".transient_local()));
    script.on("configure", |_, ctx| {
        let out = ctx.create_publisher::<Text>("out".transient_local())?;
        ctx.create_action_server::<Wait>("wait", move |node, _, request| {
            let (count, out, script) = (request.goal().time.sec, out.clone(), node.script.clone());
            request
                .with_fallback_result(result(-count))
                .accept_as_task(move |_, stop| {
                    out.publish(text(format!("drive {count}")))?;
                    script.note("driving");
                    let drove = stop.sleep(ms(count as u64));
                    out.publish(text(format!("brake {count}")))?;
                    drove?;
                    Ok(GoalOutcome::Succeeded(result(count)))
                });
            Ok(())
        })
        .map(drop)
    });
    script.start_in(ros, State::Active);
    ros.expect("the topic is matched", || ros.endpoints("out") == (1, 1));
    ros.settle();
    (script, out)
}

fn a_canceled_task_can_still_publish_a_stop(ros: &mut Ros) -> Result {
    let (script, out) = driving_server(ros);
    let goal = start(&ros.action_client("wait"), ENDLESS);
    let canceled = goal.clone();
    ros.when(script.will_have("driving"), move || canceled.cancel());
    assert_eq!(ending(&goal), (Canceled, -ENDLESS));
    assert_eq!(texts(out.next(2)), ["drive 1000000", "brake 1000000"]);
    assert!(script.causes().is_empty());
    Ok(())
}

/// Sends a goal as soon as the journal has `entry`, and gives it once it has been sent.
fn send_when(
    ros: &Ros,
    script: &Script,
    entry: &'static str,
    count: i32,
) -> impl FnOnce() -> SentGoal<Wait> {
    let (client, (sender, receiver)) = (ros.action_client("wait"), std::sync::mpsc::channel());
    ros.when(script.will_have(entry), move || {
        sender
            .send(client.send_goal(steps(count), PATIENCE))
            .unwrap()
    });
    move || receiver.recv_timeout(PATIENCE).unwrap()
}

fn a_newer_goal_aborts_the_older_and_their_tasks_never_overlap(ros: &mut Ros) -> Result {
    let (script, out) = driving_server(ros);
    let newer = send_when(ros, &script, "driving", 5);
    let older = start(&ros.action_client("wait"), ENDLESS);
    assert_eq!(ending(&older), (Aborted, -ENDLESS));
    assert_eq!(ending(&newer()), (Succeeded, 5));
    assert_eq!(
        texts(out.next(4)),
        ["drive 1000000", "brake 1000000", "drive 5", "brake 5"]
    );
    Ok(())
}

fn a_preempted_task_that_ignores_its_token_is_silenced_and_left_behind(ros: &mut Ros) -> Result {
    let peer = ros.peer.clone();
    let script = Script::serving("wait", move |node, ctx, request| {
        let (script, peer, out) = (
            node.script.clone(),
            peer.clone(),
            ctx.create_publisher::<Text>("out")?,
        );
        request.accept_as_task(move |goal, _| {
            if goal.goal().time.sec == ENDLESS {
                script.note("deaf");
                peer.wait_until(PATIENCE, || script.has("newer"));
                script.note(format!("{:?}", out.publish(text("late"))?));
            } else {
                script.note("newer");
            }
            Ok(GoalOutcome::Succeeded(result(1)))
        });
        Ok(())
    });
    script.start_in(ros, State::Active);
    let newer = send_when(ros, &script, "deaf", 1);
    assert_eq!(
        ending(&start(&ros.action_client("wait"), ENDLESS)),
        (Aborted, 0)
    );
    assert_eq!(ending(&newer()), (Succeeded, 1));
    ros.expect("the older task returns", || script.journal().len() == 3);
    assert_eq!(script.journal(), ["deaf", "newer", "Dropped"]);
    ros.expect_log("/wait has not returned 500ms after a newer goal came");
    Ok(())
}

fn a_busy_server_can_reject_or_run_both(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let options = |name, when_busy| ActionOptions::new(name).when_busy(when_busy);
        ctx.create_action_server(options("one", WhenBusy::Reject), count_down_on_a_timer)?;
        ctx.create_action_server(options("many", WhenBusy::RunBoth), count_down_on_a_timer)
            .map(drop)
    });
    script.start_in(ros, State::Active);
    let (one, many) = (ros.action_client("one"), ros.action_client("many"));
    let older = [start(&one, ENDLESS), start(&many, ENDLESS)];
    assert_rejected(&one, 1);
    assert_eq!(ending(&start(&many, 1)), (Succeeded, 1));
    for goal in older {
        goal.cancel();
        assert_eq!(ending(&goal), (Canceled, -1));
    }
    assert_eq!(ending(&start(&one, 1)), (Succeeded, 1));
    Ok(())
}

fn every_way_out_of_active_ends_a_goal_and_a_stop_is_the_last_message(ros: &mut Ros) -> Result {
    type WayOut = fn(&NodeHandle<crate::scripted::Scripted>);
    let ways_out: [(&str, WayOut); 3] = [
        ("deactivated", |node| {
            drop(node.request_transition(Transition::Deactivate))
        }),
        ("faulted", |node| node.raise_fault(anyhow!("smoke"))),
        ("shut_down", |node| {
            drop(node.request_transition(Transition::Shutdown))
        }),
    ];
    for (name, way_out) in ways_out {
        let (script, out, peer) = (Script::default(), ros.inbox::<Text>(name), ros.peer.clone());
        script.on("configure", move |script, ctx| {
            let (out, peer) = (ctx.create_publisher::<Text>(name)?, peer.clone());
            let brake = out.clone();
            script.on("deactivate", move |_, _| {
                brake.publish(text("stop")).map(drop)
            });
            ctx.create_action_server::<Wait>(name, move |node, _, request| {
                let (out, peer, script) = (out.clone(), peer.clone(), node.script.clone());
                // It looks at neither its token nor its goal.
                request.accept_as_task(move |_, _| {
                    while !script.has("released") {
                        let _ = out.publish(text("drive"));
                        script.note("driving");
                        peer.sleep_steady(ms(1));
                    }
                    script.note("returned");
                    Ok(GoalOutcome::Succeeded(result(1)))
                });
                Ok(())
            })
            .map(drop)
        });
        let (node, _) = script.start_with(ros, script.options(name), State::Active);
        ros.expect("the topic is matched", || ros.endpoints(name) == (1, 1));
        ros.settle();
        let goal = ros.action_client(name).send_goal(steps(1), PATIENCE);
        let (leaving, watched, noted) = (node.clone(), goal.clone(), script.clone());
        ros.when(script.will_have("driving"), move || way_out(&leaving));
        let is_at_rest = move || watched.has_ended() && node.state().is_primary();
        ros.when(is_at_rest, move || noted.note("released"));

        assert_eq!(ending(&goal), (Aborted, 0), "{name}");
        ros.expect("the task returns", || script.has("returned"));
        out.until(|message| message.data == "stop");
        assert_eq!(out.take_settled(), [], "{name}");
    }
    Ok(())
}

fn a_kept_handle_is_dead_after_a_later_activation(ros: &mut Ros) -> Result {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let keeper = Arc::clone(&kept);
    let script = Script::serving("wait", move |_, _, request| {
        keeper
            .lock()
            .unwrap()
            .push(request.with_fallback_result(result(9)).accept());
        Ok(())
    });
    let (_, remote) = script.start_in(ros, State::Active);
    let client = ros.action_client("wait");
    let old = start(&client, 1);
    assert!(remote.request(Transition::Deactivate));
    assert_eq!(ending(&old), (Aborted, 9));
    assert!(remote.request(Transition::Activate));
    let new = start(&client, 2);
    ros.expect("both handles are kept", || kept.lock().unwrap().len() == 2);

    let stale = kept.lock().unwrap().remove(0);
    assert!(!stale.is_live());
    assert_eq!(stale.publish_feedback(feedback(1)), Delivery::Dropped);
    assert_eq!(
        stale.finish(GoalOutcome::Succeeded(result(1))),
        Delivery::Dropped
    );
    drop(stale);
    kept.lock().unwrap()[0].finish(GoalOutcome::Aborted(result(2)));
    assert_eq!(ending(&new), (Aborted, 2));
    Ok(())
}

fn a_stalled_node_still_ends_its_goals(ros: &mut Ros) -> Result {
    let peer = ros.peer.clone();
    let script = Script::serving("wait", move |node, _, request| {
        let _goal = request.accept();
        ensure!(
            peer.wait_until(PATIENCE, || node.script.has("released")),
            "never released"
        );
        Ok(())
    });
    let options = script.options("node").parameter("stall_timeout", 0.3);
    let (_, remote) = script.start_with(ros, options, State::Active);
    let goal = ros.action_client("wait").send_goal(steps(1), PATIENCE);
    let (watched, noted) = (goal.clone(), script.clone());
    ros.when(move || watched.has_ended(), move || noted.note("released"));
    assert_eq!(ending(&goal), (Aborted, 0));
    remote.expect_state(State::Unconfigured);
    assert_eq!(script.journal()[..2], ["released", "deactivate"]);
    Ok(())
}

fn a_panic_in_a_goal_aborts_it_and_leads_to_error_processing(ros: &mut Ros) -> Result {
    let script = Script::serving("wait", |_, _, request| {
        request
            .with_fallback_result(result(9))
            .accept_as_task(|_, _| panic!("boom"));
        Ok(())
    });
    let (_, remote) = script.start_in(ros, State::Active);
    assert_eq!(ending(&start(&ros.action_client("wait"), 1)), (Aborted, 9));
    remote.expect_state(State::Unconfigured);
    assert_eq!(
        script.causes(),
        [format!("goal of {}/wait: panicked: boom", ros.namespace)]
    );
    Ok(())
}

fn a_dropped_request_is_rejected_and_a_dropped_handle_aborted(ros: &mut Ros) -> Result {
    let script = Script::serving("wait", |_, _, request| {
        match request.goal().time.sec {
            0 => drop(request),
            1 => drop(request.accept()),
            _ => request.accept_as_task(|_, _| Ok(GoalOutcome::Canceled(result(5)))),
        }
        Ok(())
    });
    script.start_in(ros, State::Active);
    let client = ros.action_client("wait");
    assert_rejected(&client, 0);
    assert_eq!(ending(&start(&client, 1)), (Aborted, 0));
    assert_eq!(
        ending(&start(&client, 2)),
        (Aborted, 5),
        "nobody asked to cancel it"
    );
    Ok(())
}

fn every_goal_of_a_burst_ends_and_the_last_one_wins(ros: &mut Ros) -> Result {
    let script = Script::serving("wait", count_down_in_a_task);
    let (node, _) = script.start_in(ros, State::Active);
    let client = ros.action_client("wait");
    assert_eq!(ending(&start(&client, 0)), (Succeeded, 0));
    let burst: Vec<_> = (0..300)
        .map(|_| client.send_goal(steps(ENDLESS), PATIENCE))
        .collect();
    assert_eq!(ending(&start(&client, 1)), (Succeeded, 1));
    assert!(burst.iter().all(|goal| ending(goal) == (Aborted, 0)));
    assert_eq!(node.state(), State::Active);
    Ok(())
}

fn an_action_is_remapped_by_its_name_and_leaves_the_graph_at_cleanup(ros: &mut Ros) -> Result {
    let script = Script::serving("wait", count_down_on_a_timer);
    let options = script.options("node").remap("wait", "other/pause");
    let (_, remote) = script.start_with(ros, options, State::Active);
    let client = ros.action_client("other/pause");
    // The server before may still be there for its last result, and must not answer for the next.
    for _ in 0..3 {
        assert_eq!(
            ending(&start(&ros.action_client("other/pause"), 1)),
            (Succeeded, 1)
        );
        remote.walk_to(State::Unconfigured);
        ros.expect("the server goes", || !client.is_ready());
        remote.walk_to(State::Active);
    }
    remote.walk_to(State::Unconfigured);
    ros.expect("its topics go", || {
        ros.endpoints("other/pause/_action/status") == (0, 0)
    });
    Ok(())
}
