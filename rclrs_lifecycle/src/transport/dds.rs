//! The backend for real ROS: rclrs makes the entities, and the middleware's listeners say when to take.

mod adopt;
#[cfg(all(feature = "prompt-discovery", target_os = "linux", target_env = "gnu"))]
mod announcement;
mod endpoints;
mod executor;
mod graph;
mod platform;
mod rcl;

use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rclrs::{IntoNodeOptions, ToLogParams};

pub(crate) use self::rcl::middleware;
use self::{
    executor::{Executor, SelfSpinning},
    graph::GraphThread,
    platform::Threads,
};
use super::{Lane, LogSink, Platform};
use crate::{logger::LogLevel, Result};

/// One rcl context.
pub(crate) struct Dds {
    pub(crate) platform: Arc<dyn Platform>,
    commands: Arc<rclrs::ExecutorCommands>,
    executor: Arc<Executor>,
    graph: Mutex<Option<GraphThread>>,
    /// Sends again the replies that the middleware gave up on. Started by the first of them.
    resend: Mutex<Option<Lane>>,
}

impl Dds {
    pub(crate) fn new(arguments: Vec<String>, options: rclrs::InitOptions) -> Result<Arc<Self>> {
        let (context, executor) = (rclrs::Context::new(arguments, options)?, Executor::new());
        // Fast DDS does not announce history, and rclrs logs an error for every such endpoint it lists.
        rclrs::Logger::new("QoSProfile.conversion")?.set_level(rclrs::LogSeverity::Fatal)?;
        Ok(Arc::new(Self {
            platform: Arc::new(Threads::new()),
            commands: Arc::clone(
                context
                    .create_executor(SelfSpinning(Arc::clone(&executor)))
                    .commands(),
            ),
            executor,
            graph: Mutex::new(None),
            resend: Mutex::new(None),
        }))
    }

    pub(crate) fn domain_id(&self) -> usize {
        self.commands.context().domain_id()
    }

    pub(crate) fn create_node(
        self: &Arc<Self>,
        name: &str,
        namespace: &str,
        arguments: &[String],
    ) -> Result<DdsNode> {
        let options = name
            .namespace(namespace)
            .arguments(arguments)
            .start_parameter_services(false);
        let mut graph = self.graph.lock();
        let create = || self.commands.create_node(options);
        let (node, intercepted) = adopt::intercept(|| match *graph {
            // The first node brings the participant with it.
            #[cfg(all(feature = "prompt-discovery", target_os = "linux", target_env = "gnu"))]
            None => announcement::postpone(create),
            _ => create(),
        });
        let node = node?;
        // A context has one graph, so the first node's guard condition serves them all.
        if graph.is_none() {
            *graph = Some(GraphThread::spawn(
                &node,
                intercepted.waitables,
                Arc::clone(&self.platform),
            )?);
        }
        Ok(DdsNode {
            node,
            futures: Mutex::new(intercepted.futures),
            dds: Arc::clone(self),
        })
    }

    fn resend_lane(&self) -> Result<Lane> {
        let mut lane = self.resend.lock();
        match &*lane {
            Some(lane) => Ok(lane.clone()),
            None => Ok(lane.insert(Lane::spawn(&self.platform, "resend")?).clone()),
        }
    }

    /// Ends this backend's threads.
    pub(crate) fn close(&self) {
        let resend = self.resend.lock().clone();
        resend.inspect(Lane::close);
        drop(self.graph.lock().take());
        self.executor.close();
    }
}

pub(crate) struct DdsNode {
    node: rclrs::Node,
    /// rclrs's own tasks for this node. Queued on an executor that never starts, they would keep it in the graph.
    futures: Mutex<Vec<BoxFuture<'static, ()>>>,
    dds: Arc<Dds>,
}

impl DdsNode {
    /// The rclrs node, with an executor running for whatever is made on it.
    pub(crate) fn spinning_node(&self) -> Result<rclrs::Node> {
        self.dds.executor.start()?;
        for future in self.futures.lock().drain(..) {
            drop(self.dds.commands.run(future));
        }
        Ok(Arc::clone(&self.node))
    }

    pub(super) fn log_sink(&self) -> LogSink {
        let logger = self.node.logger().clone();
        Arc::new(move |level, line| {
            let params = match level {
                LogLevel::Debug => (&logger).debug(),
                LogLevel::Info => (&logger).info(),
                LogLevel::Warn => (&logger).warn(),
                LogLevel::Error => (&logger).error(),
            };
            rclrs::log!(params, "{line}");
        })
    }
}
