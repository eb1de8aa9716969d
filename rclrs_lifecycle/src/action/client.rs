//! Action clients, whose every goal ends: with its result, or with an error at its deadline.

use std::{sync::Arc, time::Duration};

use rosidl_runtime_rs::Action;

use super::{
    flight::{Ending, Flight, Progress},
    link::Lease,
    GoalOutcome,
};
use crate::{
    client::Gated,
    context::Entity,
    pending::{pending, Promise},
    plain::PlainNode,
    transport::{Bell, Platform, Wake},
    CallError, Context, LifecycleNode, Pending, Result, WaitError,
};

/// Why a goal has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GoalError {
    /// No server appeared, so the goal was never sent.
    #[error("nothing served the action {action} within {waited:?}")]
    NoServer {
        /// The fully qualified action.
        action: String,
        /// The goal's timeout.
        waited: Duration,
    },
    /// The server did not accept the goal. Ours log why.
    #[error("{action} rejected the goal")]
    Rejected {
        /// The fully qualified action.
        action: String,
    },
    /// The deadline passed, and the server has been asked to cancel the goal.
    #[error("{action} gave no result within {waited:?}")]
    TimedOut {
        /// The fully qualified action.
        action: String,
        /// The goal's timeout.
        waited: Duration,
    },
    /// The server accepted the goal, and then left the graph or no longer knew it.
    #[error("the server of {action} has gone or restarted, and the goal with it")]
    Lost {
        /// The fully qualified action.
        action: String,
    },
    /// The caller is not active, the client has ended, or the wait was cut short.
    #[error(transparent)]
    Call(#[from] CallError),
}

/// What [`Context::follow_goal`] tells of a goal, in this order.
pub enum GoalEvent<A: Action> {
    /// The server has accepted the goal.
    Accepted,
    /// The server reports progress.
    Feedback(A::Feedback),
    /// The goal is over. This always comes, and comes last.
    Ended(Result<GoalOutcome<A::Result>, GoalError>),
}

/// A client of one action. Clones are the same client, and work from any thread.
///
/// A managed node's client has the gate and scope of a service [`Client`](crate::Client). When the node
/// leaves Active, the goals that it sent while Active are canceled.
pub struct ActionClient<A: Action>(Arc<Gated<Arc<Lease<A>>>>);

impl<A: Action> Clone for ActionClient<A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<A: Action> ActionClient<A> {
    /// The fully qualified action.
    pub fn action(&self) -> &str {
        &self.0.name
    }

    /// Whether a server has been discovered.
    pub fn is_ready(&self) -> bool {
        self.0.get().is_ok_and(|lease| lease.0.is_ready())
    }

    /// Sends a goal as soon as there is a server. `timeout` covers everything up to the result, on the
    /// steady clock; after it the goal is canceled.
    pub fn send_goal(&self, goal: A::Goal, timeout: Duration) -> SentGoal<A> {
        let (node, control) = (&self.0.node, self.0.control.as_deref());
        let id = node.platform().unique_id();
        let flight = match self.0.admit() {
            Ok((lease, permit)) => {
                let gate = (permit, control.map(|control| &control.departures));
                Flight::start(&lease.0, self.clone(), gate, (id, goal), timeout)
            }
            Err(refused) => Flight::grounded(id, refused),
        };
        let own_server = control.filter(|control| control.own_services.contains(self.action()));
        SentGoal {
            flight,
            action: self.action().into(),
            platform: Arc::clone(node.platform()),
            needed_thread: Arc::clone(own_server.map_or(node.lane.bell(), |node| &node.bell)),
        }
    }
}

/// A goal as its client sees it. Clones are the same goal. Dropping it does not cancel the goal.
pub struct SentGoal<A: Action> {
    flight: Arc<Flight<A>>,
    action: Arc<str>,
    platform: Arc<dyn Platform>,
    needed_thread: Arc<Bell>,
}

impl<A: Action> Clone for SentGoal<A> {
    fn clone(&self) -> Self {
        Self {
            flight: Arc::clone(&self.flight),
            action: Arc::clone(&self.action),
            platform: Arc::clone(&self.platform),
            needed_thread: Arc::clone(&self.needed_thread),
        }
    }
}

impl<A: Action> std::fmt::Debug for SentGoal<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let id = uuid::Uuid::from_bytes(self.id());
        write!(f, "goal {id} of {}", self.action)
    }
}

impl<A: Action> SentGoal<A> {
    /// The goal's id on the wire.
    pub fn id(&self) -> [u8; 16] {
        self.flight.id
    }

    /// Gives `Ok` once the server has accepted the goal, or it was canceled before it could be sent.
    pub fn accepted(&self) -> Pending<Result<(), GoalError>> {
        self.watch(|progress, promise| match &progress.ending {
            _ if progress.is_accepted => promise.keep(Ok(())),
            Some(ending) => promise.keep(ending.clone().map(drop)),
            None => enlist(&mut progress.awaiting_acceptance, promise),
        })
    }

    /// Gives how the goal ended.
    pub fn result(&self) -> Pending<Result<GoalOutcome<A::Result>, GoalError>> {
        self.watch(|progress, promise| match &progress.ending {
            Some(ending) => promise.keep(ending.clone()),
            None => enlist(&mut progress.awaiting_result, promise),
        })
    }

    /// Blocks on the [result](Self::result). If that is cut short, because the calling task or node is
    /// ending, the goal is canceled.
    pub fn wait(&self) -> Result<GoalOutcome<A::Result>, GoalError> {
        let ending: Ending<A> = self.result().wait();
        if let Err(GoalError::Call(CallError::Interrupted(_))) = ending {
            self.cancel();
        }
        ending
    }

    /// Whether the [result](Self::result) is there.
    pub fn has_ended(&self) -> bool {
        self.flight.progress.lock().ending.is_some()
    }

    /// Asks the server to cancel the goal; the result says whether it did. A goal that is still waiting
    /// for a server is never sent, and ends as canceled.
    pub fn cancel(&self) {
        self.flight.cancel();
    }

    /// Takes the feedback that has arrived since the last call, oldest first, up to the last 1000.
    pub fn take_feedback(&self) -> Vec<A::Feedback> {
        self.flight.progress.lock().feedback.drain(..).collect()
    }

    fn watch<T>(
        &self,
        promise_to: impl FnOnce(&mut Progress<A>, Promise<Result<T, GoalError>>),
    ) -> Pending<Result<T, GoalError>> {
        let (promise, pending) = pending(&self.platform, Err(CallError::Abandoned.into()));
        promise_to(&mut self.flight.progress.lock(), promise);
        pending.interruptible(&self.needed_thread, |why| Err(CallError::from(why).into()))
    }
}

/// Forgets those who have stopped waiting, so that polling does not grow the list.
fn enlist<T>(waiting: &mut Vec<Promise<T>>, promise: Promise<T>) {
    waiting.retain(Promise::is_awaited);
    waiting.push(promise);
}

struct Follower<A: Action, F> {
    flight: Arc<Flight<A>>,
    wake: Wake,
    has_told_acceptance: bool,
    has_told_end: bool,
    callback: F,
}

impl<A: Action, F> Follower<A, F> {
    fn next_event(&mut self) -> Option<GoalEvent<A>> {
        let mut progress = self.flight.progress.lock();
        if progress.is_accepted {
            if !std::mem::replace(&mut self.has_told_acceptance, true) {
                return Some(GoalEvent::Accepted);
            }
            if let Some(feedback) = progress.feedback.pop_front() {
                return Some(GoalEvent::Feedback(feedback));
            }
        }
        self.has_told_end = progress.ending.is_some();
        progress.ending.clone().map(GoalEvent::Ended)
    }
}

impl<N, A: Action, F> Entity<N> for Follower<A, F>
where
    F: FnMut(&mut N, &mut Context<N>, GoalEvent<A>) -> Result,
{
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        let Some(event) = self.next_event() else {
            return Ok(false);
        };
        (self.callback)(node, ctx, event).map(|()| true)
    }

    fn is_finished(&self) -> bool {
        self.has_told_end
    }

    fn open(&mut self) -> usize {
        (self.wake)();
        0
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Creates a client that can send goals while the node is Active and in its hooks.
    pub fn create_action_client<A: Action>(&mut self, name: &str) -> Result<ActionClient<A>> {
        let lease = Lease::new(&self.control.lanes.io, name)?;
        self.add_gated(lease.0.action.clone(), true, lease)
            .map(ActionClient)
    }

    /// [Waits](Self::wait_until) until an action client has discovered its server.
    pub fn wait_for_action_server<A: Action>(
        &self,
        client: &ActionClient<A>,
        timeout: Duration,
    ) -> Result<(), WaitError> {
        let what = format_args!("the action {}", client.action());
        self.wait_until(what, timeout, || client.is_ready())
    }

    /// Tells `callback`, on the node's thread, what becomes of a goal. It takes the goal's feedback.
    ///
    /// The callback is gated and has the current scope: for a goal that is followed from a callback, it
    /// runs no more once the node is deactivated. An `Err` from it leads to error processing.
    pub fn follow_goal<A: Action>(
        &mut self,
        goal: &SentGoal<A>,
        callback: impl FnMut(&mut N, &mut Self, GoalEvent<A>) -> Result + 'static,
    ) -> Result {
        self.add_entity(format!("client of {}", goal.action), true, |_, wake| {
            goal.flight.followers.listen(&wake);
            Ok(Follower {
                flight: Arc::clone(&goal.flight),
                wake,
                has_told_acceptance: false,
                has_told_end: false,
                callback,
            })
        })
        .map(drop)
    }
}

impl PlainNode {
    /// Creates an action client. This node's own callbacks cannot block on its goals.
    pub fn create_action_client<A: Action>(&self, name: &str) -> Result<ActionClient<A>> {
        let lease = Lease::new(self, name)?;
        let action = lease.0.action.clone();
        Ok(ActionClient(Arc::new(Gated::plain(self, action, lease))))
    }
}
