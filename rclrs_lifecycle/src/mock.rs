//! Runs nodes under `cargo test`, with no DDS, threads or sleeping.

mod actions;
mod parameters;
mod schedule;
mod services;
mod topics;

use std::{any::Any, cell::RefCell, collections::BTreeMap, rc::Rc, sync::Arc, time::Duration};

use ros_env::lifecycle_msgs::msg;

pub use self::services::MockServer;
pub use self::{actions::MockActionServer, schedule::Scheduled, topics::Recorder};
use crate::{
    host::{Backend, Host},
    plain::PlainNode,
    transport::memory::Scheduler,
    LifecycleNode, LogLine, NodeHandle, NodeOptions, Result, State, Transition, TransitionError,
    TransitionEvent,
};

/// A topic, a QoS and the name of a Rust message type.
type PublisherKey = (String, rclrs::QoSProfile, &'static str);

/// Runs unchanged node types on the test's own thread, in virtual time.
///
/// Each method returns when the nodes have done all that they can at the current instant, so a test gives
/// the same trace on every run. Topic names are resolved in the root namespace. Dropping the executor
/// shuts its nodes down, as a signal would.
pub struct MockExecutor {
    host: Rc<Host>,
    scheduler: Rc<Scheduler>,
    /// The node through which the test speaks.
    tester: PlainNode,
    /// The test's publishers, which must live on for their latched samples to.
    publishers: Rc<RefCell<BTreeMap<PublisherKey, Box<dyn Any>>>>,
    events: Rc<RefCell<BTreeMap<String, Recorder<msg::TransitionEvent>>>>,
    /// False for the one that a scheduled step is given.
    is_owner: bool,
}

impl Default for MockExecutor {
    fn default() -> Self {
        Self::new()
    }
}

impl MockExecutor {
    /// A world without nodes, at time zero.
    pub fn new() -> Self {
        let scheduler = Scheduler::new();
        let start = || {
            let host = Host::new(Vec::new(), |_| {
                Ok(Backend::Memory(Arc::clone(&scheduler.world)))
            })?;
            Result::<_>::Ok((host.add_plain_node(&"mock_executor".into())?, host))
        };
        let (tester, host) = start().expect("the mock starts no thread and reads no argument");
        Self {
            host: Rc::new(host),
            scheduler,
            tester,
            publishers: Rc::default(),
            events: Rc::default(),
            is_owner: true,
        }
    }

    /// The same executor, which shuts nothing down when it is dropped.
    fn borrowed(&self) -> Self {
        Self {
            host: Rc::clone(&self.host),
            scheduler: Rc::clone(&self.scheduler),
            tester: self.tester.clone(),
            publishers: Rc::clone(&self.publishers),
            events: Rc::clone(&self.events),
            is_owner: false,
        }
    }

    /// Adds a managed node. It is Unconfigured, unless its `autostart_node` is set.
    pub fn add_node<N: LifecycleNode>(
        &mut self,
        options: impl Into<NodeOptions>,
    ) -> Result<NodeHandle<N>> {
        let node = self.host.add_node(options.into(), |node| {
            let events = self.try_record(&node.resolve_topic("~/transition_event")?)?;
            self.events
                .borrow_mut()
                .insert(node.fully_qualified_name().into(), events);
            Ok(())
        });
        self.run();
        node
    }

    /// Adds a node without a lifecycle, to stand in for a peer.
    pub fn add_plain_node(&mut self, options: impl Into<NodeOptions>) -> Result<PlainNode> {
        self.host.add_plain_node(&options.into())
    }

    /// Requests a transition and runs it to its end.
    pub fn request_transition<N: LifecycleNode>(
        &mut self,
        node: &NodeHandle<N>,
        transition: Transition,
    ) -> Result<(), TransitionError> {
        self.run();
        node.request_transition(transition).wait()
    }

    /// Configures and activates a node, or does what is left of that.
    pub fn bring_up<N: LifecycleNode>(
        &mut self,
        node: &NodeHandle<N>,
    ) -> Result<(), TransitionError> {
        self.run();
        if node.state() == State::Unconfigured {
            self.request_transition(node, Transition::Configure)?;
        }
        match node.state() {
            State::Active => Ok(()),
            _ => self.request_transition(node, Transition::Activate),
        }
    }

    /// Lets the nodes do all that they can without time passing. Needed only after using a handle directly.
    pub fn run(&self) {
        self.scheduler.settle();
    }

    /// Moves time forward, stopping at every timer, heartbeat and deadline on the way.
    ///
    /// Tasks start here and run to their end, which may lie later: see [`schedule`](Self::schedule).
    pub fn advance(&mut self, duration: Duration) {
        self.scheduler
            .run(Some(self.host.platform.deadline(duration)), || false);
    }

    /// The virtual time since the executor was made.
    pub fn elapsed(&self) -> Duration {
        self.scheduler.world.now()
    }

    /// What a node's ROS clock reads now, unless it uses simulated time.
    pub fn now(&self) -> Duration {
        self.host.platform.system_now()
    }

    /// Takes the events that a node has published since the last call.
    pub fn take_events<N: LifecycleNode>(&mut self, node: &NodeHandle<N>) -> Vec<TransitionEvent> {
        let events = self.events.borrow();
        events
            .get(node.fully_qualified_name())
            .map_or_else(Vec::new, Recorder::take)
            .iter()
            .map(Into::into)
            .collect()
    }

    /// Every line that any node has logged, oldest first.
    pub fn logs(&self) -> Vec<LogLine> {
        self.run();
        self.scheduler.world.logs.lock().clone()
    }

    /// Records, from now on, the bond topic that a node beats on. Other nodes may share it.
    #[cfg(feature = "bond")]
    #[track_caller]
    pub fn record_heartbeats<N: LifecycleNode>(
        &mut self,
        node: &NodeHandle<N>,
    ) -> Recorder<ros_env::bond::msg::Status> {
        self.record(&or_fail(
            node.control.lanes.io.resolve_topic(crate::bond::TOPIC),
        ))
    }
}

impl Drop for MockExecutor {
    fn drop(&mut self) {
        if !self.is_owner {
            return;
        }
        // A panic that came through the scheduler would only come again, and abort the tests.
        if self.scheduler.is_intact() {
            self.host.stop(Duration::ZERO);
            self.scheduler.clear();
        }
    }
}

/// Fails the test at the line that made the mistake.
#[track_caller]
fn or_fail<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
