//! The tool's place in the ROS graph, for as long as one command runs.

use std::{
    process::ExitCode,
    sync::{
        atomic::{AtomicUsize, Ordering},
        Arc,
    },
};

use rclrs_lifecycle::{
    anyhow::{anyhow, Context as _},
    plain::PlainNode,
    rclrs::InitOptions,
    Result, Runtime,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::{reach::Ports, sockets::Sockets};

/// A signal ended the command.
#[derive(Debug, thiserror::Error)]
#[error("interrupted by signal {0}")]
pub struct Interrupted(pub u8);

pub struct Session {
    pub node: PlainNode,
    pub runtime: Runtime,
    pub sockets: Sockets,
    /// How many processes in the domain cannot be discovered for certain.
    pub out_of_reach: usize,
    signal: Arc<AtomicUsize>,
}

impl Session {
    pub fn start(ros_arguments: Vec<String>) -> Result<Self> {
        // Dying of a signal would leave our endpoints in every peer until their lease runs out.
        let signal = Arc::default();
        for number in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
        }
        let own = [
            "lifecycle",
            "--ros-args",
            "--disable-rosout-logs",
            "--disable-external-lib-logs",
        ];
        let arguments = own.map(String::from).into_iter().chain(ros_arguments);
        let ports = Ports::read();

        let runtime = Runtime::new(arguments, InitOptions::new())?;
        // The underscore hides the node from `ros2 node list`.
        let node = runtime.add_plain_node(format!("_lifecycle_{}", std::process::id()))?;

        Ok(Self {
            out_of_reach: ports.out_of_reach(runtime.middleware(), runtime.domain_id()),
            sockets: Sockets::enlarge().context("cannot list the sockets in /proc/self/fd")?,
            node,
            runtime,
            signal,
        })
    }

    /// Leaves the graph, as the last step of `main`.
    pub fn end(self, code: u8) -> ExitCode {
        drop(self.node);
        self.runtime.exit(code)
    }

    /// Fails with [`Interrupted`] once a signal has come.
    pub fn check_signals(&self) -> Result {
        match self.signal.load(Ordering::Relaxed) {
            0 => Ok(()),
            number => Err(Interrupted(number as u8).into()),
        }
    }

    /// The fully qualified form of a node name that the user typed.
    pub fn qualify(&self, name: &str) -> Result<String> {
        self.node
            .resolve_topic(name)
            .map_err(|error| anyhow!("{name:?} is not a valid node name: {}", error.root_cause()))
    }

    pub fn qualify_all(&self, names: &[String]) -> Result<Vec<String>> {
        names.iter().map(|name| self.qualify(name)).collect()
    }
}
