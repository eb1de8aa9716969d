//! How a test sends goals, and stands in for an action server.

use std::{collections::VecDeque, rc::Rc, sync::Arc, time::Duration};

use anyhow::{anyhow, Context as _};
use parking_lot::Mutex;
use rosidl_runtime_rs::Action;

use super::{or_fail, topics::states, MockExecutor};
use crate::{
    plain::{PlainActionServer, PlainNode},
    transport::memory::Scheduler,
    ActionOptions, GoalHandle, GoalRequest, Result, SentGoal,
};

/// Ends the wait for a goal that never ends. Longer than a task may take, whose failure says more.
const GOAL_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

/// Stands in for an action server until it is dropped. The test decides what becomes of each goal.
#[must_use = "dropping the server takes it off the graph"]
pub struct MockActionServer<A: Action> {
    desk: Arc<Mutex<Desk<A>>>,
    scheduler: Rc<Scheduler>,
    _server: PlainActionServer<A>,
}

struct Desk<A: Action> {
    goals: VecDeque<GoalHandle<A>>,
    is_accepting: bool,
}

impl<A: Action> MockActionServer<A> {
    /// Takes the oldest goal that the server has accepted, to give feedback on and to finish.
    ///
    /// # Errors
    /// If there is none.
    pub fn take_goal(&self) -> Result<GoalHandle<A>> {
        self.scheduler.settle();
        let goal = self.desk.lock().goals.pop_front();
        goal.context("the mock's action server has accepted no further goal")
    }

    /// Makes the server reject later goals, or accept them as it does at first.
    pub fn set_accepting(&self, is_accepting: bool) {
        self.scheduler.settle();
        self.desk.lock().is_accepting = is_accepting;
    }
}

/// What the graph has to say about an action that nothing serves with the sender's type.
fn alternatives(tester: &PlainNode, action: &str) -> String {
    let graph = tester.graph();
    let nodes = graph.nodes().unwrap_or_default();
    let served: Vec<_> = nodes
        .iter()
        .flat_map(|node| graph.services_of(node).unwrap_or_default().into_keys())
        .filter_map(|name| Some(name.strip_suffix("/_action/send_goal")?.to_owned()))
        .collect();
    match &served[..] {
        [] => format!("nothing serves the action {action}"),
        _ if served.iter().any(|name| name == action) => format!("{action} has another type"),
        _ => format!(
            "nothing serves the action {action}; served: {}",
            served.join(", ")
        ),
    }
}

impl MockExecutor {
    /// Sends a goal, and returns once it is accepted. A task for it has not started by then.
    ///
    /// [`SentGoal::wait`] advances time until the goal ends, for up to two hours.
    ///
    /// # Errors
    /// If nothing serves the action with this type, or the goal is not accepted. The error says why.
    pub fn send_goal<A: Action>(&mut self, name: &str, goal: A::Goal) -> Result<SentGoal<A>> {
        self.run();
        let client = self.tester.create_action_client::<A>(name)?;
        let action = client.action();
        if !client.is_ready() {
            let problem = alternatives(&self.tester, action);
            return Err(anyhow!("{problem}{}", states(&self.host)));
        }
        let logged = self.scheduler.world.logs.lock().len();
        let sent = client.send_goal(goal, GOAL_TIMEOUT);
        sent.accepted().wait().map(|()| sent).map_err(|error| {
            let logs = self.logs().split_off(logged);
            let reason = logs.into_iter().rfind(|line| line.text.starts_with(action));
            let problem = reason.map_or_else(|| error.to_string(), |line| line.text);
            crate::Error::new(error).context(format!("{problem}{}", states(&self.host)))
        })
    }

    /// Cancels a goal, and runs the callbacks that this causes.
    pub fn cancel_goal<A: Action>(&mut self, goal: &SentGoal<A>) {
        goal.cancel();
        self.run();
    }

    /// Serves an action: accepts each goal, and keeps it for the test.
    ///
    /// # Panics
    /// If the action name is not valid.
    #[track_caller]
    pub fn serve_action<A: Action>(
        &mut self,
        options: impl Into<ActionOptions>,
    ) -> MockActionServer<A> {
        let desk = Arc::new(Mutex::new(Desk {
            goals: VecDeque::new(),
            is_accepting: true,
        }));
        let shared = Arc::clone(&desk);
        let on_goal = move |request: GoalRequest<A>| {
            let mut desk = shared.lock();
            match desk.is_accepting {
                true => desk.goals.push_back(request.accept()),
                false => request.reject("the test said so"),
            }
        };
        MockActionServer {
            desk,
            scheduler: Rc::clone(&self.scheduler),
            _server: or_fail(self.tester.create_action_server(options, on_goal)),
        }
    }
}
