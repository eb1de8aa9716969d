//! Puts action servers on managed and plain nodes.

use std::sync::{Arc, Weak};

use rosidl_runtime_rs::Action;

use super::{server::Serving, wire::ActionNames, ActionOptions, GoalHandle, GoalRequest};
use crate::{
    context::{Entity, EntityId},
    control::Control,
    plain::{PlainNode, Registration},
    task::Supervisor,
    Clock, Context, IntoTimerOptions, LifecycleNode, Result, Timer,
};

/// Names an action server, for [`Context::destroy_action_server`]. Dropping it changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActionServer(EntityId);

struct ServerEntity<A: Action, F> {
    serving: Serving<A>,
    on_goal: F,
    control: Arc<Control>,
}

impl<A: Action, F> Drop for ServerEntity<A, F> {
    fn drop(&mut self) {
        self.control.own_services.remove(&self.serving.server.name);
    }
}

impl<N, A: Action, F> Entity<N> for ServerEntity<A, F>
where
    F: FnMut(&mut N, &mut Context<N>, GoalRequest<A>) -> Result,
{
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        let Some(request) = self.serving.goals.take() else {
            return Ok(false);
        };
        request
            .map_or(Ok(()), |request| (self.on_goal)(node, ctx, request))
            .map(|()| true)
    }

    fn open(&mut self) -> usize {
        self.serving.goals.open();
        0
    }

    fn close(&mut self) {
        (self.serving.close)();
    }
}

struct GoalTimer<A: Action, F> {
    goal: GoalHandle<A>,
    callback: F,
}

impl<N, A: Action, F> Entity<N> for GoalTimer<A, F>
where
    F: FnMut(&mut N, &mut Context<N>, &GoalHandle<A>) -> Result,
{
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        if self.goal.is_live() {
            (self.callback)(node, ctx, &self.goal)?;
        }
        Ok(false)
    }

    fn is_finished(&self) -> bool {
        !self.goal.is_live()
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Serves an action. `on_goal` accepts or rejects each goal that comes while the node is Active;
    /// at other times goals are rejected without it.
    ///
    /// The moment the node leaves Active, every live goal ends and its client gets a result. An `Err`
    /// from `on_goal` leads to error processing.
    pub fn create_action_server<A: Action>(
        &mut self,
        options: impl Into<ActionOptions>,
        on_goal: impl FnMut(&mut N, &mut Self, GoalRequest<A>) -> Result + 'static,
    ) -> Result<ActionServer> {
        let (options, node) = (options.into(), self.control.lanes.actions()?);
        let name = format!("action {}", ActionNames::new(&node, &options.name)?.action);
        self.add_entity(name, true, |ctx, wake| {
            let serving = Serving::new(&node, &options, &ctx.tasks, ctx.entities.is_open, wake)?;
            // The node's own thread may be stuck, so clients must not depend on it for their results.
            ctx.control.departures.listen(&serving.close);
            ctx.control.own_services.add(&serving.server.name);
            Ok(ServerEntity {
                control: Arc::clone(&ctx.control),
                serving,
                on_goal,
            })
        })
        .map(ActionServer)
    }

    /// Ends an action server before its scope does. Its live goals end too, and their tasks are stopped.
    pub fn destroy_action_server(&mut self, server: ActionServer) {
        self.entities.remove(server.0);
    }

    /// Drives a goal from a timer that lasts as long as the goal is live.
    ///
    /// `callback` runs every period, and also as soon as a client asks to cancel.
    pub fn create_goal_timer<A: Action>(
        &mut self,
        goal: GoalHandle<A>,
        options: impl IntoTimerOptions,
        callback: impl FnMut(&mut N, &mut Self, &GoalHandle<A>) -> Result + 'static,
    ) -> Result<Timer> {
        let name = format!("goal of {}", goal.action());
        self.add_timer(name, options.into_timer_options(), |wake| {
            goal.on_disturbance(wake);
            GoalTimer { goal, callback }
        })
    }
}

/// An action server without a gate. Dropping it ends its goals.
#[must_use = "dropping a server ends it"]
pub struct PlainActionServer<A: Action> {
    _requests: Registration,
    _serving: Serving<A>,
}

impl PlainNode {
    /// Serves an action, and calls `on_goal` with each goal. The failure of a goal's task is logged.
    pub fn create_action_server<A: Action>(
        &self,
        options: impl Into<ActionOptions>,
        mut on_goal: impl FnMut(GoalRequest<A>) + Send + 'static,
    ) -> Result<PlainActionServer<A>> {
        let clock = Clock::system(self.platform());
        let tasks = Supervisor::new(self, clock, Weak::new());
        let mut serving = None;
        let requests = self.lane.register(|wake| {
            let made = Serving::new(self, &options.into(), &tasks, true, wake)?;
            let goals = Arc::clone(&serving.insert(made).goals);
            Ok(move || {
                goals
                    .take()
                    .map(|request| request.map(&mut on_goal))
                    .is_some()
            })
        })?;
        Ok(PlainActionServer {
            _requests: requests,
            _serving: serving.expect("registering made the server"),
        })
    }
}
