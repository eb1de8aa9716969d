//! The action that scenarios use, and the usual ways to serve it.

use std::time::Duration;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{
        builtin_interfaces::msg,
        nav2_msgs::action::{Wait_Feedback, Wait_Goal, Wait_Result},
    },
    ActionOptions, GoalStatus,
};

pub(crate) use rclrs_lifecycle::ros_env::nav2_msgs::action::Wait;

use crate::{
    ros::Ros,
    scripted::{Script, Scripted},
    support::{ms, PATIENCE},
};

/// A goal that takes this many steps, and one that outlasts any test.
pub(crate) fn steps(count: i32) -> Wait_Goal {
    Wait_Goal {
        time: number(count),
    }
}

pub(crate) const ENDLESS: i32 = 1_000_000;
pub(crate) const STEP: Duration = ms(10);

fn number(sec: i32) -> msg::Duration {
    msg::Duration { sec, nanosec: 0 }
}

pub(crate) fn feedback(steps_left: i32) -> Wait_Feedback {
    Wait_Feedback {
        time_left: number(steps_left),
    }
}

#[allow(clippy::needless_update, reason = "Humble's result has no other field")]
pub(crate) fn result(mark: i32) -> Wait_Result {
    Wait_Result {
        total_elapsed_time: number(mark),
        ..Default::default()
    }
}

/// How a goal ended, and the mark in its result.
#[track_caller]
pub(crate) fn ending(goal: &SentGoal<Wait>) -> (GoalStatus, i32) {
    let outcome = goal.wait().unwrap();
    (
        outcome.status(),
        outcome.into_result().total_elapsed_time.sec,
    )
}

/// Counts down as a task, and rejects a negative count.
pub(crate) fn count_down_in_a_task<N>(
    _: &mut N,
    _: &mut Context<N>,
    request: GoalRequest<Wait>,
) -> Result {
    let count = request.goal().time.sec;
    if count < 0 {
        request.reject("it is negative");
        return Ok(());
    }
    request.accept_as_task(move |goal, stop| {
        for left in (0..count).rev() {
            goal.publish_feedback(feedback(left));
            stop.sleep(STEP)?;
        }
        Ok(GoalOutcome::Succeeded(result(count)))
    });
    Ok(())
}

/// Counts down from a timer. A canceled goal's mark is -1.
pub(crate) fn count_down_on_a_timer(
    node: &mut Scripted,
    ctx: &mut Context<Scripted>,
    request: GoalRequest<Wait>,
) -> Result {
    let count = request.goal().time.sec;
    node.script.note(format!("goal {count}"));
    let mut left = count;
    ctx.create_goal_timer(request.accept(), STEP, move |node, _, goal| {
        node.script.note(format!("tick {count}"));
        left -= 1;
        if goal.is_cancel_requested() {
            goal.finish(GoalOutcome::Canceled(result(-1)));
        } else if left >= 0 {
            goal.publish_feedback(feedback(left));
        } else {
            goal.finish(GoalOutcome::Succeeded(result(count)));
        }
        Ok(())
    })
    .map(drop)
}

impl Script {
    /// Has each configuration serve an action.
    pub(crate) fn serving(
        options: impl Into<ActionOptions>,
        on_goal: impl Fn(&mut Scripted, &mut Context<Scripted>, GoalRequest<Wait>) -> Result
            + Clone
            + Send
            + Sync
            + 'static,
    ) -> Self {
        let (script, options) = (Self::default(), options.into());
        script.on("configure", move |_, ctx| {
            ctx.create_action_server(options.clone(), on_goal.clone())
                .map(drop)
        });
        script
    }
}

impl Ros {
    /// A client of the peer's, once it has discovered the server.
    #[track_caller]
    pub(crate) fn action_client(&self, name: &str) -> ActionClient<Wait> {
        let client = self.peer.create_action_client(name).unwrap();
        self.expect("the action is served", || client.is_ready());
        client
    }
}

/// Sends a goal, and waits until it is accepted.
#[track_caller]
pub(crate) fn start(client: &ActionClient<Wait>, count: i32) -> SentGoal<Wait> {
    let goal = client.send_goal(steps(count), PATIENCE);
    goal.accepted().wait().unwrap();
    goal
}
