//! The backend that a scenario runs on, and a peer through which it acts.

use std::time::Duration;

use rclrs_lifecycle::{
    plain::{PlainNode, PlainPublisher},
    prelude::*,
    rclrs::{IntoPrimitiveOptions, MessageIDL},
    ros_env::rcl_interfaces::msg::Log,
    Runtime,
};

use crate::support::{expect, Domain, Inbox, Remote, QUIET};

pub(crate) struct Ros {
    /// In a DDS participant of its own, and in the nodes' namespace.
    pub(crate) peer: PlainNode,
    /// Differs between tests that run at once, because rcl keys `/rosout` by node name across a process.
    pub(crate) namespace: String,
    backend: Backend,
}

#[allow(clippy::large_enum_variant, reason = "a test has one")]
enum Backend {
    Mock(MockExecutor),
    Dds {
        rosout: Inbox<Log>,
        nodes: Option<Runtime>,
        _peers: Runtime,
        _domain: Domain,
    },
}

impl Ros {
    pub(crate) fn mock() -> Self {
        let (mut mock, namespace) = (MockExecutor::new(), "/test".to_owned());
        let peer = mock
            .add_plain_node(NodeOptions::new("peer").namespace(&namespace))
            .unwrap();
        Self {
            peer,
            namespace,
            backend: Backend::Mock(mock),
        }
    }

    pub(crate) fn dds() -> Self {
        let domain = Domain::claim();
        let (peers, namespace) = (domain.runtime(), format!("/test{}", domain.id));
        let peer = peers
            .add_plain_node(NodeOptions::new("peer").namespace(&namespace))
            .unwrap();
        let rosout = Inbox::new(&peer, "/rosout".transient_local());
        Self {
            peer,
            namespace,
            backend: Backend::Dds {
                rosout,
                nodes: Some(domain.runtime()),
                _peers: peers,
                _domain: domain,
            },
        }
    }

    /// Adds a node in the scenario's namespace, unless its options remap that.
    pub(crate) fn add_node<N: LifecycleNode>(
        &mut self,
        options: impl Into<NodeOptions>,
    ) -> Result<NodeHandle<N>> {
        let options = options.into().namespace(&self.namespace);
        match &mut self.backend {
            Backend::Mock(mock) => mock.add_node(options),
            Backend::Dds { nodes, .. } => nodes.as_ref().unwrap().add_node(options),
        }
    }

    /// Adds a node without a lifecycle, beside the managed ones.
    pub(crate) fn add_plain_node(&mut self, name: &str) -> PlainNode {
        let options = NodeOptions::new(name).namespace(&self.namespace);
        match &mut self.backend {
            Backend::Mock(mock) => mock.add_plain_node(options),
            Backend::Dds { nodes, .. } => nodes.as_ref().unwrap().add_plain_node(options),
        }
        .unwrap()
    }

    /// Adds a node and connects to it as a manager would.
    #[track_caller]
    pub(crate) fn start<N: LifecycleNode>(
        &mut self,
        options: impl Into<NodeOptions>,
    ) -> (NodeHandle<N>, Remote) {
        let node = self.add_node::<N>(options).unwrap();
        let remote = Remote::connect(&self.peer, node.fully_qualified_name());
        (node, remote)
    }

    /// Ends the nodes' runtime, as the end of `main` would. The peer goes on, on DDS only.
    pub(crate) fn end_runtime(&mut self) {
        match &mut self.backend {
            Backend::Mock(mock) => drop(std::mem::take(mock)),
            Backend::Dds { nodes, .. } => drop(nodes.take()),
        }
    }

    pub(crate) fn sleep(&self, duration: Duration) {
        self.peer.sleep_steady(duration);
    }

    /// Gives what must not happen the time to.
    pub(crate) fn settle(&self) {
        self.sleep(QUIET);
    }

    #[track_caller]
    pub(crate) fn expect(&self, what: &str, condition: impl FnMut() -> bool) {
        expect(&self.peer, what, condition);
    }

    /// Runs `step` on the peer's thread once `condition` holds. On the mock a task holds the test's own.
    pub(crate) fn when(
        &self,
        condition: impl Fn() -> bool + Send + 'static,
        step: impl FnOnce() + Send + 'static,
    ) {
        Self::when_on(self.peer.clone(), condition, step);
    }

    pub(crate) fn when_on(
        peer: PlainNode,
        condition: impl Fn() -> bool + Send + 'static,
        step: impl FnOnce() + Send + 'static,
    ) {
        let (again, due) = (peer.clone(), peer.steady_now() + crate::support::ms(5));
        let look = move || match condition() {
            true => step(),
            false => Self::when_on(again, condition, step),
        };
        peer.post_at(due, look).detach();
    }

    pub(crate) fn inbox<'a, T: MessageIDL>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> Inbox<T> {
        Inbox::new(&self.peer, options)
    }

    /// A publisher of the peer's, once a subscription has matched it.
    #[track_caller]
    pub(crate) fn matched_publisher<'a, T: MessageIDL>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> PlainPublisher<T> {
        let publisher = self.peer.create_publisher(options).unwrap();
        self.expect(
            &format!("something subscribes to {}", publisher.topic()),
            || publisher.subscription_count() > 0,
        );
        // The subscription's side of the match may still be on its way.
        self.sleep(QUIET / 5);
        publisher
    }

    /// How many publishers and subscriptions the peer sees on a topic.
    pub(crate) fn endpoints(&self, topic: &str) -> (usize, usize) {
        let (graph, topic) = (self.peer.graph(), self.peer.resolve_topic(topic).unwrap());
        (
            graph.publishers(&topic).unwrap().len(),
            graph.subscriptions(&topic).unwrap().len(),
        )
    }

    pub(crate) fn logs(&self) -> Vec<String> {
        match &self.backend {
            Backend::Mock(mock) => mock.logs().into_iter().map(|line| line.text).collect(),
            Backend::Dds { rosout, .. } => rosout.peek().into_iter().map(|line| line.msg).collect(),
        }
    }

    #[track_caller]
    pub(crate) fn expect_log(&self, text: &str) {
        let is_logged = || self.logs().iter().any(|line| line.contains(text));
        assert!(
            self.peer.wait_until(crate::support::PATIENCE, is_logged),
            "{text:?} is not in the log: {:#?}",
            self.logs()
        );
    }
}
