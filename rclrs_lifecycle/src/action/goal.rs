//! A goal as its server's author sees it: first a request, then a handle.

use std::sync::Arc;

use rosidl_runtime_rs::Action;

use super::{
    ledger::{Rejection, Ticket},
    server::Server,
    wire::to_rmw,
    GoalOutcome, GoalStatus,
};
use crate::{task::Job, transport::Wake, Delivery, Result, StopToken};

/// A goal whose client is waiting to hear whether it is accepted. Dropping it rejects the goal.
#[must_use = "dropping a request rejects its goal"]
pub struct GoalRequest<A: Action> {
    handle: GoalHandle<A>,
    fallback: Option<A::Result>,
}

/// An accepted goal. It works from any thread.
///
/// The goal is live until it is ended here, a newer goal preempts it, or the node leaves Active. After
/// that the handle sends nothing, ever. Dropping the handle of a live goal ends the goal: as canceled if
/// a client asked for that, and otherwise as aborted.
#[must_use = "dropping a handle aborts its goal"]
pub struct GoalHandle<A: Action> {
    server: Arc<Server<A>>,
    ticket: Ticket,
    goal: A::Goal,
}

impl<A: Action> GoalRequest<A> {
    pub(super) fn new(server: Arc<Server<A>>, ticket: Ticket, goal: A::Goal) -> Self {
        let handle = GoalHandle {
            server,
            ticket,
            goal,
        };
        Self {
            handle,
            fallback: None,
        }
    }

    /// What the client asks for.
    pub fn goal(&self) -> &A::Goal {
        &self.handle.goal
    }

    /// Sets the result that the client gets if the goal is ended for you: by preemption, by leaving
    /// Active, by an error or by dropping its handle. Without this it gets an empty one, as from Nav2.
    pub fn with_fallback_result(self, result: A::Result) -> Self {
        Self {
            fallback: Some(result),
            ..self
        }
    }

    /// Rejects the goal, and leaves a live one alone. The protocol carries no reason, so it is logged.
    pub fn reject(self, reason: impl std::fmt::Display) {
        self.handle.reject(Rejection::ByAuthor(reason.to_string()));
    }

    /// Accepts the goal, for you to drive from callbacks. If the node has left Active meanwhile, the
    /// goal is rejected and its handle is not live. The task of a goal that it preempts is silenced at once.
    pub fn accept(mut self) -> GoalHandle<A> {
        if let (true, Some(relay)) = (self.make_live(), &self.handle.server.relay) {
            relay.clear();
        }
        self.handle
    }

    /// Accepts the goal and runs `work` for it as a [task](crate::Context::spawn_task).
    ///
    /// The token is also stopped by a cancel and by preemption. The task can then still publish, such as
    /// a stop command, and the next goal's task starts when it has returned or after 500 ms.
    /// If it passes on the token's error with `?`, the goal ends with its fallback result. Any other `Err`,
    /// or a panic, also leads to error processing: for a goal that cannot be reached, return
    /// [`GoalOutcome::Aborted`].
    pub fn accept_as_task(
        mut self,
        work: impl FnOnce(&GoalHandle<A>, &StopToken) -> Result<GoalOutcome<A::Result>> + Send + 'static,
    ) {
        let server = Arc::clone(&self.handle.server);
        if server.relay.is_none() && !server.tasks.has_room() {
            return self.handle.reject(Rejection::Full);
        }
        // Before accepting: if the node leaves Active, it then either rejects the goal or revokes this.
        let stop = server.tasks.token();
        if !self.make_live() {
            return;
        }
        let (goal, token) = (self.handle, stop.clone());
        goal.on_disturbance(Arc::new(move || token.stop()));
        let job = Job::new(format!("goal of {}", server.name), stop, move |task| {
            if let Some(outcome) = task.run(|stop| work(&goal, stop)) {
                goal.finish(outcome);
            }
        });
        match &server.relay {
            Some(relay) => relay.replace(Some(job)),
            None => server.tasks.start(job),
        }
    }

    fn make_live(&mut self) -> bool {
        let GoalHandle { server, ticket, .. } = &self.handle;
        let (stamp, fallback) = (server.tasks.clock().now(), self.fallback.take().map(to_rmw));
        server.update(|books, now| books.ledger.accept(now, *ticket, stamp, fallback))
    }
}

impl<A: Action> GoalHandle<A> {
    /// What the client asked for.
    pub fn goal(&self) -> &A::Goal {
        &self.goal
    }

    /// The id that the client gave the goal.
    pub fn id(&self) -> [u8; 16] {
        self.ticket.id
    }

    /// Whether the goal has yet to end. One that is asked to cancel is live until you end it.
    pub fn is_live(&self) -> bool {
        self.status().is_some()
    }

    /// Whether the goal is live and a client has asked for it to be canceled.
    pub fn is_cancel_requested(&self) -> bool {
        self.status() == Some(GoalStatus::Canceling)
    }

    /// Sends feedback, if the goal is live.
    pub fn publish_feedback(&self, feedback: A::Feedback) -> Delivery {
        let message = A::create_feedback_message(&self.ticket.id, to_rmw(feedback));
        let server = &self.server;
        delivery(server.update(|books, _| books.ledger.feedback(self.ticket, message)))
    }

    /// Ends the goal, if it is live. `Canceled` counts as `Aborted` if no client asked for it.
    pub fn finish(&self, outcome: GoalOutcome<A::Result>) -> Delivery {
        let (status, result) = outcome.split();
        let (server, result) = (&self.server, to_rmw(result));
        delivery(server.update(|books, now| books.ledger.finish(now, self.ticket, status, result)))
    }

    fn status(&self) -> Option<GoalStatus> {
        self.server
            .update(|books, _| books.ledger.status(self.ticket))
    }

    fn reject(&self, why: Rejection) {
        self.server
            .update(|books, _| books.ledger.reject(self.ticket, why));
    }

    pub(super) fn action(&self) -> &str {
        &self.server.name
    }

    /// Calls `wake` when the goal is asked to cancel and when it ends, or now if either has happened.
    pub(super) fn on_disturbance(&self, wake: Wake) {
        self.server.update(|books, _| {
            let status = books.ledger.status(self.ticket);
            if status != Some(GoalStatus::Executing) {
                wake();
            }
            if status.is_some() {
                books.drivers.insert(self.ticket, wake);
            }
        });
    }
}

fn delivery(is_sent: bool) -> Delivery {
    if is_sent {
        Delivery::Sent
    } else {
        Delivery::Dropped
    }
}

impl<A: Action> Drop for GoalHandle<A> {
    fn drop(&mut self) {
        self.server.update(|books, now| {
            books.ledger.reject(self.ticket, Rejection::Unanswered);
            books.ledger.terminate(now, self.ticket);
        });
    }
}
