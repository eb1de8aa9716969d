//! How a test on the mock drives tasks and goals, and what it is told when it cannot.

use std::time::Duration;

use rclrs_lifecycle::{prelude::*, GoalError, GoalStatus};

use crate::{
    goals::{count_down_in_a_task, ending, feedback, result, steps, Wait, ENDLESS},
    scripted::{Script, Scripted},
    support::ms,
};

fn bring_up(script: &Script) -> Result<(MockExecutor, NodeHandle<Scripted>)> {
    let mut ros = MockExecutor::new();
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    ros.bring_up(&node)?;
    Ok((ros, node))
}

fn with_task(work: fn(&StopToken) -> Result) -> (MockExecutor, NodeHandle<Scripted>) {
    let script = Script::default();
    script.on("activate", move |_, ctx| {
        ctx.spawn_task("work", work).map(drop)
    });
    bring_up(&script).unwrap()
}

#[test]
fn scheduled_steps_cancel_preempt_and_deactivate_in_the_middle_of_a_task() -> Result {
    let (mut ros, node) = bring_up(&Script::serving("wait", count_down_in_a_task))?;
    let first = ros.send_goal::<Wait>("wait", steps(ENDLESS))?;
    let second = ros.schedule(ms(25), |ros| ros.send_goal::<Wait>("wait", steps(ENDLESS)));
    let third = ros.schedule(ms(100), move |ros| {
        let second = second.wait()?;
        ros.cancel_goal(&second);
        Result::<_>::Ok(second)
    });
    assert_eq!(ending(&first), (GoalStatus::Aborted, 0));
    assert_eq!(first.take_feedback().len(), 3);
    assert_eq!(ending(&third.wait()?), (GoalStatus::Canceled, 0));
    assert_eq!(ros.elapsed(), ms(100));

    let last = ros.send_goal::<Wait>("wait", steps(ENDLESS))?;
    let deactivated = ros.schedule(ms(50), move |ros| {
        ros.request_transition(&node, Transition::Deactivate)
    });
    assert_eq!(ending(&last), (GoalStatus::Aborted, 0));
    assert_eq!((deactivated.wait(), ros.elapsed()), (Ok(()), ms(150)));
    Ok(())
}

#[test]
fn a_task_waits_for_time_to_pass_and_can_be_stopped_before_it_starts() -> Result {
    let (mut ros, node) = with_task(|_| panic!("it ran"));
    ros.request_transition(&node, Transition::Deactivate)?;
    ros.advance(ms(10));
    assert_eq!((node.state(), ros.elapsed()), (State::Inactive, ms(10)));
    Ok(())
}

#[test]
#[should_panic(expected = "the task work has not ended after")]
fn a_task_that_sleeps_for_ever_fails_the_test() {
    let (mut ros, _) = with_task(|stop| loop {
        stop.sleep(Duration::from_secs(1))?;
    });
    ros.advance(ms(1));
}

#[test]
#[should_panic(expected = "use MockExecutor::schedule")]
fn a_task_that_spins_for_ever_fails_the_test() {
    let (mut ros, _) = with_task(|stop| loop {
        stop.check()?;
    });
    ros.advance(ms(1));
}

#[test]
#[should_panic(expected = "a scheduled step panicked: wrong")]
fn a_failed_assertion_in_a_scheduled_step_is_not_taken_for_the_tasks_panic() {
    let (mut ros, _) = with_task(|stop| Ok(stop.sleep(ms(10))?));
    ros.schedule(ms(5), |_| panic!("wrong"));
    ros.advance(ms(20));
}

#[test]
fn a_goal_that_is_not_accepted_says_why() -> Result {
    let (mut ros, node) = bring_up(&Script::serving("wait", count_down_in_a_task))?;
    let mut refusal = |name, count| ros.send_goal::<Wait>(name, steps(count)).unwrap_err();
    assert_eq!(
        refusal("wiat", 1).to_string(),
        "nothing serves the action /wiat; served: /wait; the node /node is active"
    );
    let rejected = refusal("wait", -1);
    assert_eq!(
        rejected.to_string(),
        "/wait rejected a goal: it is negative; the node /node is active"
    );
    assert!(matches!(
        rejected.downcast_ref(),
        Some(GoalError::Rejected { .. })
    ));
    assert_eq!(node.state(), State::Active);
    Ok(())
}

#[test]
fn a_fake_server_does_with_each_goal_what_the_test_says() -> Result {
    let mut ros = MockExecutor::new();
    let server = ros.serve_action::<Wait>("wait");
    assert!(server.take_goal().is_err());
    let sent = ros.send_goal::<Wait>("wait", steps(4))?;
    let goal = server.take_goal()?;
    assert_eq!((goal.id(), goal.goal()), (sent.id(), &steps(4)));
    assert!((0..50).all(|left| goal.publish_feedback(feedback(left)) == Delivery::Sent));
    goal.finish(GoalOutcome::Aborted(result(3)));
    assert_eq!(ending(&sent), (GoalStatus::Aborted, 3));
    assert_eq!(
        sent.take_feedback(),
        (0..50).map(feedback).collect::<Vec<_>>()
    );
    server.set_accepting(false);
    assert!(ros.send_goal::<Wait>("wait", steps(4)).is_err());
    Ok(())
}

#[test]
fn too_many_tasks_at_once_reject_goals_and_are_no_fault() -> Result {
    let options =
        rclrs_lifecycle::ActionOptions::new("wait").when_busy(rclrs_lifecycle::WhenBusy::RunBoth);
    let (mut ros, node) = bring_up(&Script::serving(options, count_down_in_a_task))?;
    let accepted: Vec<_> = (0..300)
        .filter_map(|_| ros.send_goal::<Wait>("wait", steps(0)).ok())
        .collect();
    assert_eq!((accepted.len(), node.state()), (256, State::Active));
    assert!(accepted
        .iter()
        .all(|goal| ending(goal) == (GoalStatus::Succeeded, 0)));
    ros.send_goal::<Wait>("wait", steps(0)).map(drop)
}
