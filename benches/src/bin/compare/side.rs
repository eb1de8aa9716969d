//! The implementations that are compared, and how to start their programs.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use rclrs_lifecycle::prelude::*;

use crate::{process::Process, Peers};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ours,
    Nav2,
    Rclpy,
    Rcl,
}

pub struct Side {
    pub name: &'static str,
    pub kind: Kind,
    program: PathBuf,
    first_argument: Option<PathBuf>,
}

/// A file of the sourced workspace.
pub fn installed(path: impl AsRef<Path>) -> Option<PathBuf> {
    let prefixes = std::env::var_os("AMENT_PREFIX_PATH")?;
    std::env::split_paths(&prefixes)
        .map(|prefix| prefix.join(&path))
        .find(|file| file.exists())
}

pub fn built(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

impl Side {
    /// Ours first. The peer is this rclpy script if there is one.
    pub fn all(rclpy: Option<PathBuf>) -> Result<Vec<Self>> {
        let side = |name, kind, program, first_argument| Self {
            name,
            kind,
            program,
            first_argument,
        };
        let mut sides = vec![side("ours", Kind::Ours, built("bench_node")?, None)];
        match rclpy {
            Some(script) => sides.push(side("rclpy", Kind::Rclpy, "python3".into(), Some(script))),
            None => sides.extend([
                side(
                    "C++ default",
                    Kind::Nav2,
                    built("peers/nav2_node")?,
                    Some("default".into()),
                ),
                side(
                    "C++ events",
                    Kind::Nav2,
                    built("peers/nav2_node")?,
                    Some("events".into()),
                ),
                side("bare rcl", Kind::Rcl, built("peers/rcl_node")?, None),
            ]),
        }
        Ok(sides)
    }

    pub fn takes_part(&self, peers: Peers) -> bool {
        match self.kind {
            Kind::Ours => true,
            Kind::Nav2 => peers != Peers::None,
            Kind::Rclpy => matches!(peers, Peers::Libraries | Peers::All),
            Kind::Rcl => peers == Peers::All,
        }
    }

    /// Starts a node that beats every `heartbeat` seconds while Active, or never if that is zero.
    pub fn node(&self, name: &str, work: &str, count: u32, heartbeat: f64) -> Result<Process> {
        let mut command = Command::new(&self.program);
        command
            .args(&self.first_argument)
            .args([name, work, &count.to_string()]);
        command.args([
            "--ros-args",
            "-p",
            &format!("bond_heartbeat_period:={heartbeat:?}"),
        ]);
        Process::spawn(name, command)
    }
}

/// Starts our manager or Nav2's.
pub fn manager(kind: Kind, nodes: &[String], heartbeat: f64, autostart: bool) -> Result<Process> {
    let mut command = Command::new(match kind {
        Kind::Ours => built("lifecycle_manager")?,
        _ => installed("lib/nav2_lifecycle_manager/lifecycle_manager")
            .context("Nav2's manager is not installed")?,
    });
    command.args([
        "--ros-args",
        "-p",
        &format!("node_names:=[{}]", nodes.join(",")),
    ]);
    command.args(["-p", &format!("bond_heartbeat_period:={heartbeat:?}")]);
    command.args(["-p", &format!("autostart:={autostart}")]);
    Process::spawn("manager", command)
}
