//! What the rest of the library needs from ROS, and the two backends that provide it.
//!
//! An endpoint never calls back with data. It calls a [`Wake`], from any thread, and its owner takes
//! the data on the thread that will use it.

mod bell;
pub(crate) mod dds;
mod lane;
mod listeners;
mod mailbox;
pub(crate) mod memory;

use std::{borrow::Cow, sync::Arc, thread::JoinHandle, time::Duration};

use anyhow::Context as _;
use rclrs::{QoSHistoryPolicy, QoSProfile};
use rosidl_runtime_rs::{Message, Service};

pub use self::lane::{Alarm, Registration};
pub(crate) use self::{
    bell::Bell,
    lane::Lane,
    listeners::Listeners,
    mailbox::{Mailbox, Ready},
};
use crate::{
    graph::{Graph, GraphChanges},
    logger::LogLevel,
    names::Names,
    Result,
};

/// Says that an endpoint may have data. It must not block or touch the endpoint.
pub(crate) type Wake = Arc<dyn Fn() + Send + Sync>;

/// Lets a future's waker call a wake.
pub(crate) fn waker(wake: Wake) -> std::task::Waker {
    struct Adapter(Wake);
    impl std::task::Wake for Adapter {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }
    Arc::new(Adapter(wake)).into()
}

/// Tells one publisher's samples from another's.
pub(crate) type PublisherId = [u8; 16];

/// Sends the response to one request, from any thread. Dropping it sends nothing.
pub(crate) type Respond<S> = Box<dyn FnOnce(<S as Service>::Response) + Send>;

pub(crate) trait Writer<T: Message>: Send + Sync {
    fn write(&self, message: Cow<'_, T>) -> Result;
    fn matched(&self) -> usize;
}

pub(crate) trait Reader<T>: Send {
    fn take(&mut self) -> Option<(T, PublisherId)>;
}

pub(crate) trait Server<S: Service>: Send {
    fn take(&mut self) -> Option<(S::Request, Respond<S>)>;
}

pub(crate) trait Caller<S: Service>: Send {
    fn is_ready(&self) -> bool;
    /// Returns the number that the response will carry.
    fn send(&mut self, request: S::Request) -> Result<i64>;
    fn take(&mut self) -> Option<(i64, S::Response)>;
}

/// What an [`Actor`] wants after a step.
pub(crate) enum Step {
    Again,
    /// Nothing until its bell rings, or until this steady time.
    Idle(Option<Duration>),
    Done,
}

/// The body of a thread, cut into steps so that the mock can interleave several on one thread.
pub(crate) trait Actor {
    fn step(&mut self) -> Step;
}

/// Builds an actor where it will run, so that the actor itself need not be `Send`.
pub(crate) type MakeActor = Box<dyn FnOnce() -> Box<dyn Actor> + Send>;

pub(crate) type TaskBody = Box<dyn FnOnce() + Send>;

/// Time and threads.
pub(crate) trait Platform: Send + Sync {
    fn steady_now(&self) -> Duration;
    fn system_now(&self) -> Duration;
    /// Starts an actor. The mock has no thread to join.
    fn spawn(&self, name: &str, bell: Arc<Bell>, make: MakeActor)
        -> Result<Option<JoinHandle<()>>>;
    /// Starts a task that nobody joins. The mock runs it inline, when time next passes.
    fn spawn_task(&self, name: &str, body: TaskBody) -> Result;
    /// Says that a task is computing, which on the mock takes virtual time.
    fn count_work(&self) {}
    /// Blocks until the bell rings or the steady clock reaches the deadline. The mock steps every
    /// other actor meanwhile.
    fn park(&self, bell: &Bell, deadline: Option<Duration>);
    fn unique_id(&self) -> [u8; 16];
    fn graph_changes(&self) -> &GraphChanges;
}

impl dyn Platform {
    /// The steady time `timeout` from now.
    pub(crate) fn deadline(&self, timeout: Duration) -> Duration {
        self.steady_now().saturating_add(timeout)
    }

    /// Polls after each ring of `bell` until there is a value or the deadline has passed.
    pub(crate) fn block_on<T>(
        &self,
        bell: &Bell,
        deadline: Option<Duration>,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        loop {
            let value = poll();
            if value.is_some() || deadline.is_some_and(|deadline| self.steady_now() >= deadline) {
                return value;
            }
            self.park(bell, deadline);
        }
    }
}

/// One node's access to a backend.
pub(crate) enum Wire {
    Dds(dds::DdsNode),
    Memory(memory::MemoryNode),
}

/// An endpoint's name, as its author wrote it and after expansion and remapping.
pub(crate) struct Address<'a> {
    pub(crate) given: &'a str,
    pub(crate) resolved: String,
    pub(crate) qos: QoSProfile,
}

impl<'a> Address<'a> {
    pub(crate) fn topic(names: &Names, given: &'a str, qos: QoSProfile) -> Result<Self> {
        Self::new(given, names.resolve_topic(given)?, qos)
    }

    pub(crate) fn service(names: &Names, given: &'a str, qos: QoSProfile) -> Result<Self> {
        Self::new(given, names.resolve_service(given)?, qos)
    }

    fn new(given: &'a str, resolved: String, qos: QoSProfile) -> Result<Self> {
        anyhow::ensure!(
            qos.history != QoSHistoryPolicy::KeepLast { depth: 0 },
            "{resolved} has a queue depth of 0, which could hold no message"
        );
        Ok(Self {
            given,
            resolved,
            qos,
        })
    }
}

impl Wire {
    pub(crate) fn writer<T: Message>(&self, at: &Address) -> Result<Box<dyn Writer<T>>> {
        match self {
            Self::Dds(node) => node.writer(at),
            Self::Memory(node) => Ok(node.writer(at)),
        }
        .with_context(|| format!("cannot publish on {}", at.resolved))
    }

    pub(crate) fn reader<T: Message>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Result<Box<dyn Reader<T>>> {
        match self {
            Self::Dds(node) => node.reader(at, wake),
            Self::Memory(node) => Ok(node.reader(at, wake)),
        }
        .with_context(|| format!("cannot subscribe to {}", at.resolved))
    }

    pub(crate) fn server<S: Service>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Result<Box<dyn Server<S>>> {
        match self {
            Self::Dds(node) => node.server(at, wake),
            Self::Memory(node) => Ok(node.server(at, wake)),
        }
        .with_context(|| format!("cannot serve {}", at.resolved))
    }

    pub(crate) fn caller<S: Service>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Result<Box<dyn Caller<S>>> {
        match self {
            Self::Dds(node) => node.caller(at, wake),
            Self::Memory(node) => Ok(node.caller(at, wake)),
        }
        .with_context(|| format!("cannot create a client of {}", at.resolved))
    }

    pub(crate) fn graph(&self) -> &dyn Graph {
        match self {
            Self::Dds(node) => node,
            Self::Memory(node) => node,
        }
    }

    pub(crate) fn log_sink(&self) -> LogSink {
        match self {
            Self::Dds(node) => node.log_sink(),
            Self::Memory(node) => node.log_sink(),
        }
    }
}

/// Where a node's log lines go. It does not keep the node in the graph.
pub(crate) type LogSink = Arc<dyn Fn(LogLevel, String) + Send + Sync>;
