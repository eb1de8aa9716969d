//! Reads and changes the state of another lifecycle node, in any language.

mod events;
mod link;

use std::{future::Future, sync::Arc, time::Duration};

use anyhow::Context as _;

pub use self::events::TransitionEvents;
use self::link::{Link, Operation};
use crate::{
    client::Gated, plain::PlainNode, wait::Waiter, CallError, Context, EndpointOptions,
    Interruption, LifecycleNode, Pending, Result, State, Transition, TransitionError,
};

/// Why a [`LifecycleClient`] did not get what it asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LifecycleError {
    /// The node said no. The reason is its own if it has a `~/lifecycle_status`.
    #[error(transparent)]
    Transition(#[from] TransitionError),
    /// The node answered, and did not come to the state in time.
    #[error("{node} is {state}, and did not become {wanted} within {waited:?}")]
    NotReached {
        /// The node's fully qualified name.
        node: String,
        /// The state that it was last seen in.
        state: State,
        /// The state that was waited for.
        wanted: State,
        /// The timeout.
        waited: Duration,
    },
    /// There was no answer. A requested transition may still happen, so read the state before trying again.
    #[error("no result from {node}")]
    Call {
        /// The node's fully qualified name.
        node: String,
        /// What became of the call.
        #[source]
        error: CallError,
    },
}

/// Reads and changes the state of one lifecycle node. Clones are the same client, and work from any thread.
///
/// Dropping the last clone abandons what is under way.
#[derive(Clone)]
pub struct LifecycleClient(Arc<Gated<Arc<Link>>>);

impl LifecycleClient {
    /// A client of the node with this name, which is relative to the namespace of `node` unless it starts
    /// with a slash. It works on the thread of `node`, whose own callbacks therefore cannot block on it.
    pub fn new(node: &PlainNode, name: &str) -> Result<Self> {
        let link = connect(node, name)?;
        Ok(Self(Arc::new(Gated::plain(node, link.name().into(), link))))
    }

    /// The fully qualified name of the node that it speaks to.
    pub fn fully_qualified_name(&self) -> &str {
        &self.0.name
    }

    /// Reads the state, and asks again if the reply is lost.
    pub fn state(&self, timeout: Duration) -> Pending<Result<State, LifecycleError>> {
        self.start(timeout, Operation::state)
    }

    /// Requests a transition, and gives its result. `timeout` must cover the node's hook.
    ///
    /// The request is sent once, and only if the node's state allows it. If the reply is lost, a node
    /// that is found in the transition's goal has succeeded. A node's own code gets an error for a
    /// request to itself: it has [`Context::request_transition`].
    pub fn request_transition(
        &self,
        transition: Transition,
        timeout: Duration,
    ) -> Pending<Result<(), LifecycleError>> {
        match &self.0.control {
            Some(own) if own.name() == self.0.name && Waiter::is_thread_of(&own.bell) => {
                self.0.refuse(failed(&self.0.name, Interruption::OwnThread))
            }
            _ => self.start(timeout, move |operation| operation.request(transition)),
        }
    }

    /// Waits until the node is in `state`, or is seen to pass through it. The node need not exist yet.
    pub fn wait_for_state(
        &self,
        state: State,
        timeout: Duration,
    ) -> Pending<Result<(), LifecycleError>> {
        self.start(timeout, move |operation| operation.wait_for(state))
    }

    /// Collects the node's transition events from now on.
    ///
    /// They are not latched, so those from before the node was discovered are missed. Once
    /// [`state`](Self::state) has answered, it has been.
    pub fn events(&self) -> Result<TransitionEvents> {
        Ok(self.0.get()?.follow())
    }

    fn start<T, F>(
        &self,
        timeout: Duration,
        body: impl FnOnce(Operation) -> F,
    ) -> Pending<Result<T, LifecycleError>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, LifecycleError>> + Send + 'static,
    {
        match self.0.admit() {
            Ok((link, permit)) => link.start(permit, timeout, body),
            Err(error) => self.0.refuse(failed(&self.0.name, error)),
        }
    }
}

fn failed(node: &str, error: impl Into<CallError>) -> LifecycleError {
    LifecycleError::Call {
        node: node.into(),
        error: error.into(),
    }
}

fn connect(node: &PlainNode, name: &str) -> Result<Arc<Link>> {
    Link::new(node, name).with_context(|| format!("cannot create a client of the node {name:?}"))
}

impl<N: LifecycleNode> Context<N> {
    /// Creates a [`LifecycleClient`] of the node with this name. It is gated as a [`Client`](crate::Client)
    /// is, unless the name is `.ungated()`.
    pub fn create_lifecycle_client<'a>(
        &mut self,
        name: impl Into<EndpointOptions<'a>>,
    ) -> Result<LifecycleClient> {
        let options = name.into();
        let link = connect(&self.control.lanes.io, options.primitive.name)?;
        self.add_gated(link.name().into(), options.is_gated, link)
            .map(LifecycleClient)
    }
}
