//! Action clients: every goal ends, and none is left running by a sender that has given it up.

use std::sync::{mpsc, Arc, Mutex};

use rclrs_lifecycle::{plain::PlainActionServer, prelude::*, CallError, GoalError, GoalStatus};

use crate::{
    goals::{
        count_down_in_a_task, count_down_on_a_timer, ending, result, start, steps, Wait, ENDLESS,
    },
    ros::Ros,
    scripted::{Script, Scripted},
    support::{ms, PATIENCE},
};

on_both![
    a_followed_goal_gives_its_events_in_order,
    a_hook_can_wait_for_a_goal_in_the_same_process,
    a_goal_is_refused_while_inactive,
    leaving_active_cancels_the_goals_that_were_sent,
    a_failed_activation_cancels_the_goals_that_it_sent,
    a_canceled_task_cancels_the_goal_it_waits_for,
    a_goal_that_gives_up_on_a_missing_server_is_never_sent,
    a_goal_past_its_deadline_is_canceled_even_if_it_is_accepted_late,
    a_goal_is_lost_when_its_server_goes_or_forgets_it,
    a_node_cannot_block_on_its_own_action,
];

/// A server of the peer's that hands its requests to the test.
struct Desk {
    requests: Arc<Mutex<Vec<GoalRequest<Wait>>>>,
    _server: PlainActionServer<Wait>,
}

impl Desk {
    fn new(ros: &Ros) -> Result<Self> {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&requests);
        let keep = move |request| kept.lock().unwrap().push(request);
        Ok(Self {
            requests,
            _server: ros.peer.create_action_server("wait", keep)?,
        })
    }

    #[track_caller]
    fn next(&self, ros: &Ros) -> GoalRequest<Wait> {
        ros.expect("a goal comes", || !self.requests.lock().unwrap().is_empty());
        self.requests.lock().unwrap().remove(0)
    }
}

/// A node, and the client that it made in `on_configure`.
fn node_with_client(ros: &mut Ros, state: State) -> (NodeHandle<Scripted>, ActionClient<Wait>) {
    let (script, (sender, receiver)) = (Script::default(), mpsc::channel());
    script.on("configure", move |_, ctx| {
        let client = ctx.create_action_client("wait")?;
        ctx.wait_for_action_server(&client, PATIENCE)?;
        sender
            .send(client)
            .map_err(|_| anyhow!("the test has ended"))
    });
    (script.start_in(ros, state).0, receiver.recv().unwrap())
}

fn a_followed_goal_gives_its_events_in_order(ros: &mut Ros) -> Result {
    let server = Script::serving("wait", count_down_on_a_timer);
    server.start_with(ros, server.options("server"), State::Active);
    let script = Script::default();
    script.on("activate", |_, ctx| {
        let goal = ctx
            .create_action_client::<Wait>("wait")?
            .send_goal(steps(2), PATIENCE);
        ctx.follow_goal(&goal, |node, _, event| {
            node.script.note(match event {
                GoalEvent::Accepted => "accepted".into(),
                GoalEvent::Feedback(feedback) => feedback.time_left.sec.to_string(),
                GoalEvent::Ended(outcome) => format!("{:?}", outcome?.status()),
            });
            Ok(())
        })
    });
    assert!(script
        .start_in(ros, State::Inactive)
        .1
        .request(Transition::Activate));
    ros.expect("the goal ends", || script.has("Succeeded"));
    ros.settle();
    assert_eq!(
        script.journal(),
        ["activate", "accepted", "1", "0", "Succeeded"]
    );
    Ok(())
}

fn a_hook_can_wait_for_a_goal_in_the_same_process(ros: &mut Ros) -> Result {
    let server = Script::serving("wait", count_down_in_a_task);
    server.start_with(ros, server.options("server"), State::Active);
    let script = Script::default();
    script.on("configure", |script, ctx| {
        let outcome = ctx
            .create_action_client::<Wait>("wait")?
            .send_goal(steps(2), PATIENCE)
            .wait()?;
        script.note(format!("{:?}", outcome.status()));
        Ok(())
    });
    assert!(script
        .start_in(ros, State::Unconfigured)
        .1
        .request(Transition::Configure));
    assert_eq!(script.journal(), ["configure", "Succeeded"]);
    Ok(())
}

fn a_goal_is_refused_while_inactive(ros: &mut Ros) -> Result {
    let desk = Desk::new(ros)?;
    let (node, client) = node_with_client(ros, State::Inactive);
    let refused = client.send_goal(steps(1), PATIENCE).wait();
    assert!(
        matches!(refused, Err(GoalError::Call(CallError::Refused { .. }))),
        "{refused:?}"
    );
    node.request_transition(Transition::Activate).wait()?;
    client.send_goal(steps(2), PATIENCE);
    assert_eq!(desk.next(ros).goal(), &steps(2));
    Ok(())
}

fn leaving_active_cancels_the_goals_that_were_sent(ros: &mut Ros) -> Result {
    let desk = Desk::new(ros)?;
    let (node, client) = node_with_client(ros, State::Inactive);
    for way_out in [Transition::Deactivate, Transition::Shutdown] {
        node.request_transition(Transition::Activate).wait()?;
        let sent = client.send_goal(steps(1), PATIENCE);
        let goal = desk.next(ros).accept();
        sent.accepted().wait()?;
        node.request_transition(way_out).wait()?;
        ros.expect("the goal is canceled", || goal.is_cancel_requested());
        goal.finish(GoalOutcome::Canceled(result(1)));
        match way_out {
            Transition::Deactivate => assert_eq!(ending(&sent), (GoalStatus::Canceled, 1)),
            _ => assert_eq!(sent.wait(), Err(CallError::Abandoned.into())),
        }
    }
    ros.expect("the client leaves the graph", || {
        ros.endpoints("wait/_action/feedback") == (1, 0)
    });
    Ok(())
}

fn a_canceled_task_cancels_the_goal_it_waits_for(ros: &mut Ros) -> Result {
    let inner = Script::serving("inner", count_down_on_a_timer);
    inner.start_with(ros, inner.options("inner"), State::Active);
    let outer = Script::serving("outer", |_, ctx, request| {
        let client = ctx.create_action_client::<Wait>("inner")?;
        request.accept_as_task(move |_, _| {
            Ok(client.send_goal(steps(ENDLESS), PATIENCE * 2).wait()?)
        });
        Ok(())
    });
    let (node, _) = outer.start_in(ros, State::Active);
    let goal = start(&ros.action_client("outer"), 1);
    let canceled = goal.clone();
    ros.when(inner.will_have("tick 1000000"), move || canceled.cancel());
    assert_eq!(ending(&goal), (GoalStatus::Canceled, 0));
    ros.expect("the inner goal stops ticking", || {
        inner.take_journal();
        ros.settle();
        inner.journal().is_empty()
    });
    assert_eq!(node.state(), State::Active);
    Ok(())
}

fn a_goal_that_gives_up_on_a_missing_server_is_never_sent(ros: &mut Ros) -> Result {
    let client = ros.peer.create_action_client::<Wait>("wait")?;
    let expired = client.send_goal(steps(1), ms(50)).wait().unwrap_err();
    assert_eq!(
        expired.to_string(),
        format!(
            "nothing served the action {}/wait within 50ms",
            ros.namespace
        )
    );
    let canceled = client.send_goal(steps(2), PATIENCE);
    canceled.cancel();
    assert_eq!(ending(&canceled), (GoalStatus::Canceled, 0));
    client.send_goal(steps(3), PATIENCE);
    assert_eq!(Desk::new(ros)?.next(ros).goal(), &steps(3));
    Ok(())
}

fn a_goal_past_its_deadline_is_canceled_even_if_it_is_accepted_late(ros: &mut Ros) -> Result {
    let desk = Desk::new(ros)?;
    let client = ros.action_client("wait");
    for is_late in [false, true] {
        let sent = client.send_goal(steps(1), ms(300));
        let request = desk.next(ros);
        if is_late {
            sent.wait().unwrap_err();
            ros.settle();
        }
        let goal = request.accept();
        assert!(matches!(sent.wait(), Err(GoalError::TimedOut { .. })));
        ros.expect("the goal is canceled", || goal.is_cancel_requested());
    }
    Ok(())
}

fn a_goal_is_lost_when_its_server_goes_or_forgets_it(ros: &mut Ros) -> Result {
    use rclrs_lifecycle::ros_env::nav2_msgs::action::{
        Wait_GetResult, Wait_SendGoal, Wait_SendGoal_Response,
    };
    let client = ros.peer.create_action_client::<Wait>("wait")?;
    for is_restarted in [false, true] {
        // A server that crashes says nothing about its goals.
        let accept = Wait_SendGoal_Response {
            accepted: true,
            ..Default::default()
        };
        let crashing = (
            ros.peer
                .create_service::<Wait_GetResult>("wait/_action/get_result", |_, _| {})?,
            ros.peer
                .create_service::<Wait_SendGoal>("wait/_action/send_goal", move |_, reply| {
                    reply.respond(accept.clone())
                })?,
        );
        let goal = start(&client, 1);
        ros.settle();
        drop(crashing);
        let _successor = is_restarted.then(|| Desk::new(ros));
        assert!(matches!(goal.wait(), Err(GoalError::Lost { .. })));
    }
    Ok(())
}

fn a_node_cannot_block_on_its_own_action(ros: &mut Ros) -> Result {
    let (node, _) = Script::serving("wait", count_down_on_a_timer).start_in(ros, State::Active);
    let call = node.call(|_, ctx| {
        Ok(ctx
            .create_action_client::<Wait>("wait")?
            .send_goal(steps(1), PATIENCE)
            .wait()?)
    });
    let error = format!("{:#}", call.wait().unwrap_err());
    assert!(
        error.ends_with("a node cannot block on work for its own thread"),
        "{error}"
    );
    Ok(())
}

fn a_failed_activation_cancels_the_goals_that_it_sent(ros: &mut Ros) -> Result {
    let (desk, script) = (Desk::new(ros)?, Script::default());
    script.on("configure", |script, ctx| {
        let client = ctx.create_action_client::<Wait>("wait")?;
        ctx.wait_for_action_server(&client, PATIENCE)?;
        script.on("activate", move |_, _| {
            client.send_goal(steps(1), PATIENCE * 2);
            bail!("no power")
        });
        Ok(())
    });
    assert!(!script
        .start_in(ros, State::Inactive)
        .1
        .request(Transition::Activate));
    let goal = desk.next(ros).accept();
    ros.expect("the goal is canceled", || goal.is_cancel_requested());
    Ok(())
}
