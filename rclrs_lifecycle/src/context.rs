//! What hooks and callbacks use to reach ROS.

mod endpoints;
mod entities;

use std::{any::Any, collections::VecDeque, sync::Arc, time::Duration};

use anyhow::Context as _;
use ros_env::builtin_interfaces::msg::Time;

pub(crate) use self::entities::{Entities, Entity, EntityId};
use crate::{
    control::Control,
    handle::Event,
    parameter::{ParameterHooks, ParameterScope as Scope},
    plain::Graph,
    task::Supervisor,
    transport::{Mailbox, Wire},
    Clock, Error, LifecycleNode, Logger, NodeHandle, Origin, Result, State, Transition,
};

/// A node's access to ROS, given to each of its hooks and callbacks.
///
/// What is created through it has a scope and leaves the graph when that ends, also after a failed hook:
/// at deactivation if it was created in `on_activate` or while Active, and otherwise at cleanup.
pub struct Context<N> {
    pub(crate) control: Arc<Control>,
    pub(crate) mailbox: Arc<Mailbox<Event<N>>>,
    pub(crate) clock: Clock,
    pub(crate) entities: Entities<N>,
    pub(crate) tasks: Arc<Supervisor>,
    pub(crate) parameter_hooks: ParameterHooks<N>,
    /// The scope of whatever is created now.
    pub(crate) scope: Scope,
    /// Transitions that the node has asked for, to be requested once its code has returned.
    pub(crate) requests: VecDeque<Transition>,
    pub(crate) resources: Vec<Box<dyn Any + Send>>,
}

impl<N: LifecycleNode> Context<N> {
    pub(crate) fn new(
        handle: NodeHandle<N>,
        clock: Clock,
        resources: Vec<Box<dyn Any + Send>>,
    ) -> Self {
        let NodeHandle { control, mailbox } = handle;
        let entities = Entities::new(&control.lanes.io.lane);
        Self {
            tasks: Supervisor::new(&control.lanes.io, clock.clone(), Arc::downgrade(&control)),
            control,
            mailbox,
            clock,
            entities,
            parameter_hooks: ParameterHooks::default(),
            scope: Scope::Configured,
            requests: VecDeque::new(),
            resources,
        }
    }

    /// The node's name, after remapping.
    pub fn name(&self) -> &str {
        self.control.lanes.io.name()
    }

    /// The node's namespace, after remapping.
    pub fn namespace(&self) -> &str {
        self.control.lanes.io.namespace()
    }

    /// The namespace and the name.
    pub fn fully_qualified_name(&self) -> &str {
        self.control.name()
    }

    /// The node's state. In a hook it is the transition state.
    pub fn state(&self) -> State {
        self.control.state()
    }

    /// The node's log.
    pub fn logger(&self) -> &Logger {
        self.control.logger()
    }

    /// The node's clock, which follows `/clock` under `use_sim_time`.
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// ROS time: short for `clock().now()`.
    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    /// ROS time for a message header: short for `clock().stamp()`.
    pub fn stamp(&self) -> Time {
        self.clock.stamp()
    }

    /// What this node has discovered.
    pub fn graph(&self) -> &dyn Graph {
        self.control.lanes.io.graph()
    }

    /// A handle through which other threads reach this node.
    pub fn handle(&self) -> NodeHandle<N> {
        NodeHandle {
            control: Arc::clone(&self.control),
            mailbox: Arc::clone(&self.mailbox),
        }
    }

    /// What was handed in with [`NodeOptions::resource`](crate::NodeOptions::resource). It outlives cleanup.
    pub fn resource<R: Any>(&mut self) -> Result<&mut R> {
        let resource = self
            .resources
            .iter_mut()
            .find_map(|resource| resource.downcast_mut());
        resource.with_context(|| {
            format!(
                "the node was given no {}: pass one to NodeOptions::resource",
                std::any::type_name::<R>()
            )
        })
    }

    /// Requests a transition as soon as this callback, or this hook's transition, is over.
    ///
    /// If it is not allowed by then, the log and `~/lifecycle_status` say so.
    pub fn request_transition(&mut self, transition: Transition) {
        self.requests.push_back(transition);
    }

    /// Closes the gates now, and sends the node to error processing once this code returns.
    pub fn raise_fault(&self, error: impl Into<Error>) {
        self.control.raise(Origin::Raised, error.into());
    }

    /// The rclrs node underneath, for what this library does not wrap.
    ///
    /// What you create on it has no gate and no scope, runs on other threads, and sees neither this
    /// node's parameters nor its simulated time. A panic there ends the process.
    ///
    /// # Errors
    /// On the mock, which has no rclrs node.
    pub fn rclrs_node(&self) -> Result<rclrs::Node> {
        match &self.control.lanes.io.identity.wire {
            Wire::Dds(node) => node.spinning_node(),
            Wire::Memory(_) => {
                anyhow::bail!("the mock has no rclrs node: test this code on a Runtime")
            }
        }
    }
}
