//! Runs nodes on real ROS.

use anyhow::Context as _;
use rclrs::InitOptions;

use crate::{
    control::Exit,
    host::{Backend, Host},
    plain::PlainNode,
    publisher::DELIVERY_TIME,
    transport::dds::{self, Dds},
    LifecycleNode, NodeHandle, NodeOptions, Result,
};

/// Hosts nodes on ROS, each on threads of its own. It needs no spinning and handles no signals.
///
/// Use it directly where the program has a main loop of its own, such as Tokio's; otherwise use
/// [`run`](crate::run) or [`run_with`](crate::run_with). Dropping it [shuts down](Self::shutdown).
pub struct Runtime {
    pub(crate) host: Host,
}

impl Runtime {
    /// Starts ROS with the process's command line.
    pub fn from_env() -> Result<Self> {
        let arguments = std::env::args_os().map(|argument| argument.into_string());
        let arguments = arguments
            .collect::<Result<Vec<_>, _>>()
            .map_err(|bad| anyhow::anyhow!("the argument {bad:?} is not UTF-8"))?;
        Self::new(arguments, InitOptions::new())
    }

    /// Starts ROS with these arguments, in which ROS's own follow `--ros-args`.
    pub fn new(arguments: impl IntoIterator<Item = String>, options: InitOptions) -> Result<Self> {
        let connect = |arguments: &[String]| {
            Dds::new(arguments.to_vec(), options)
                .map(Backend::Dds)
                .context("cannot start ROS")
        };
        Ok(Self {
            host: Host::new(arguments.into_iter().collect(), connect)?,
        })
    }

    /// The ROS domain in use.
    pub fn domain_id(&self) -> usize {
        match &self.host.backend {
            Backend::Dds(dds) => dds.domain_id(),
            Backend::Memory(_) => 0,
        }
    }

    /// The RMW implementation in use, such as `rmw_fastrtps_cpp`.
    pub fn middleware(&self) -> &'static str {
        dds::middleware().unwrap_or("unknown")
    }

    /// Starts a managed node. It is Unconfigured, and its lifecycle services answer from now on.
    pub fn add_node<N: LifecycleNode>(
        &self,
        options: impl Into<NodeOptions>,
    ) -> Result<NodeHandle<N>> {
        self.host.add_node(options.into(), |_| Ok(()))
    }

    /// Starts a node without a lifecycle.
    pub fn add_plain_node(&self, options: impl Into<NodeOptions>) -> Result<PlainNode> {
        self.host.add_plain_node(&options.into())
    }

    /// Runs every node's teardown hooks, waits 200 ms for their last messages, and ends all threads.
    ///
    /// # Errors
    /// If a teardown went through error processing, or a node was given up as stuck.
    pub fn shutdown(self) -> Result {
        self.finalize()
    }

    pub(crate) fn finalize(&self) -> Result {
        match self.host.finalize() {
            Exit::Clean => Ok(()),
            Exit::TeardownFailed => anyhow::bail!("a node failed while shutting down"),
            Exit::Stuck => anyhow::bail!("a node is stuck in a callback"),
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.host.stop(DELIVERY_TIME);
    }
}
