//! Nodes without a lifecycle, for managers, tools and tests.
//!
//! A [`PlainNode`] has no states and no gates. Its callbacks run one at a time on a thread of its own,
//! and get an error if they block on a reply to that same node. On ROS, a panic in one ends the process.

mod client;

use std::{borrow::Cow, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rclrs::{IntoPrimitiveOptions, MessageCow, QoSProfile};
use rosidl_runtime_rs::{Message, Service};

pub use self::client::{CallError, PlainClient};
pub(crate) use self::client::{CallId, Permit};
pub use crate::{
    action::PlainActionServer,
    graph::{Endpoint, Graph, NamesAndTypes},
    parameter::ParameterServices,
    transport::{Alarm, Registration},
};
use crate::{
    names::Names,
    parameter::{ParameterScope, ParameterStore},
    qos::Side,
    transport::{Address, Bell, Lane, Platform, Respond, Wire, Writer},
    Logger, Result,
};

/// How often a wait looks at a condition that cannot announce its own change.
pub(crate) const POLL_PERIOD: Duration = Duration::from_millis(5);

/// What a node is, whichever thread acts for it.
pub(crate) struct Identity {
    pub(crate) wire: Wire,
    pub(crate) names: Names,
    pub(crate) logger: Logger,
    pub(crate) parameters: Mutex<ParameterStore>,
}

/// A ROS node without a lifecycle. Clones are the same node.
#[derive(Clone)]
pub struct PlainNode {
    pub(crate) identity: Arc<Identity>,
    pub(crate) lane: Lane,
}

/// A publisher without a gate.
pub struct PlainPublisher<T: Message> {
    writer: Box<dyn Writer<T>>,
    topic: String,
}

/// Answers one request, now or later, from any thread. Dropping it sends no reply.
pub struct Responder<S: Service>(pub(crate) Respond<S>);

impl<S: Service> Responder<S> {
    /// Sends the response. The middleware may block for 100 ms if it has not discovered the client.
    pub fn respond(self, response: S::Response) {
        (self.0)(response);
    }
}

impl<T: Message> PlainPublisher<T> {
    /// Sends a message, given by value or by reference.
    pub fn publish<'a>(&self, message: impl MessageCow<'a, T>) -> Result {
        write(&*self.writer, &self.topic, message.into_cow())
    }

    /// The fully qualified topic.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// How many subscriptions have been matched.
    pub fn subscription_count(&self) -> usize {
        self.writer.matched()
    }
}

pub(crate) fn write<T: Message>(
    writer: &dyn Writer<T>,
    topic: &str,
    message: Cow<'_, T>,
) -> Result {
    writer
        .write(message)
        .map_err(|error| error.context(format!("cannot publish on {topic}")))
}

impl PlainNode {
    /// The same node, with its callbacks on another thread.
    pub(crate) fn on(&self, lane: &Lane) -> Self {
        Self {
            identity: Arc::clone(&self.identity),
            lane: lane.clone(),
        }
    }

    pub(crate) fn platform(&self) -> &Arc<dyn Platform> {
        self.lane.platform()
    }

    pub(crate) fn topic_address<'a>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> Result<Address<'a>> {
        let (options, mut qos) = (
            options.into_primitive_options(),
            QoSProfile::topics_default(),
        );
        options.apply_to(&mut qos);
        Address::topic(&self.identity.names, options.name, qos)
    }

    pub(crate) fn service_address<'a>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> Result<Address<'a>> {
        let (options, mut qos) = (
            options.into_primitive_options(),
            QoSProfile::services_default(),
        );
        options.apply_to(&mut qos);
        Address::service(&self.identity.names, options.name, qos)
    }

    /// The node's name, after remapping.
    pub fn name(&self) -> &str {
        &self.identity.names.name
    }

    /// The node's namespace, after remapping.
    pub fn namespace(&self) -> &str {
        &self.identity.names.namespace
    }

    /// The namespace and the name.
    pub fn fully_qualified_name(&self) -> &str {
        &self.identity.names.fully_qualified
    }

    /// Expands and remaps a topic name.
    pub fn resolve_topic(&self, name: &str) -> Result<String> {
        self.identity.names.resolve_topic(name)
    }

    /// The node's log.
    pub fn logger(&self) -> &Logger {
        &self.identity.logger
    }

    /// What this node has discovered.
    pub fn graph(&self) -> &dyn Graph {
        self.identity.wire.graph()
    }

    /// The time since the runtime or mock was made. It never jumps.
    pub fn steady_now(&self) -> Duration {
        self.platform().steady_now()
    }

    /// The time since the Unix epoch.
    pub fn system_now(&self) -> Duration {
        self.platform().system_now()
    }

    /// A new random UUID. On the mock it is the same on every run.
    pub fn unique_id(&self) -> String {
        uuid::Uuid::from_bytes(self.platform().unique_id()).to_string()
    }

    /// Creates a publisher.
    pub fn create_publisher<'a, T: Message>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> Result<PlainPublisher<T>> {
        let at = self.endpoint_address(options, Side::Publishers, ParameterScope::Node)?;
        Ok(PlainPublisher {
            writer: self.identity.wire.writer(&at)?,
            topic: at.resolved,
        })
    }

    /// Calls `callback` with each message.
    pub fn create_subscription<'a, T: Message>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
        mut callback: impl FnMut(T) + Send + 'static,
    ) -> Result<Registration> {
        let at = self.endpoint_address(options, Side::Subscriptions, ParameterScope::Node)?;
        self.lane.register(|wake| {
            let mut reader = self.identity.wire.reader(&at, wake)?;
            Ok(move || {
                reader
                    .take()
                    .map(|(message, _)| callback(message))
                    .is_some()
            })
        })
    }

    /// Calls `handler` with each request.
    pub fn create_service<'a, S: Service>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
        mut handler: impl FnMut(S::Request, Responder<S>) + Send + 'static,
    ) -> Result<Registration> {
        let at = self.service_address(options)?;
        self.lane.register(|wake| {
            let mut server = self.identity.wire.server::<S>(&at, wake)?;
            Ok(move || {
                server
                    .take()
                    .map(|(request, respond)| handler(request, Responder(respond)))
                    .is_some()
            })
        })
    }

    /// Creates a service client.
    pub fn create_client<'a, S: Service>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
    ) -> Result<PlainClient<S>> {
        PlainClient::new(self, self.service_address(options)?)
    }

    /// Calls `callback` now and after changes to the graph. Changes that come together give one call.
    pub fn on_graph_change(
        &self,
        mut callback: impl FnMut() + Send + 'static,
    ) -> Result<Registration> {
        self.lane.register(|wake| {
            self.platform().graph_changes().listen(&wake);
            Ok(move || {
                callback();
                false
            })
        })
    }

    /// Runs a job on the node's thread.
    pub fn post(&self, job: impl FnOnce() + Send + 'static) {
        self.lane.post(job);
    }

    /// Runs a job on the node's thread once [`steady_now`](Self::steady_now) has reached `deadline`.
    pub fn post_at(&self, deadline: Duration, job: impl FnOnce() + Send + 'static) -> Alarm {
        self.lane.post_at(deadline, job)
    }

    /// Blocks the calling thread. On the mock it runs the nodes and advances time instead.
    pub fn sleep_steady(&self, duration: Duration) {
        let deadline = self.platform().deadline(duration);
        self.platform()
            .block_on(&Bell::default(), Some(deadline), || None::<()>);
    }

    /// [Sleeps](Self::sleep_steady) until `condition` holds, looking every 5 ms. Returns false after `timeout`.
    pub fn wait_until(&self, timeout: Duration, mut condition: impl FnMut() -> bool) -> bool {
        let deadline = self.platform().deadline(timeout);
        while !condition() {
            match deadline.saturating_sub(self.steady_now()) {
                Duration::ZERO => return false,
                left => self.sleep_steady(left.min(POLL_PERIOD)),
            }
        }
        true
    }
}
