//! Seven node processes and the real `lifecycle_manager`.

use std::{
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use crate::{
    nodes::member,
    support::{poll, Process, PATIENCE},
};

/// Each node, and the indices of those that it needs.
pub const NODES: [(&str, &[usize]); 7] = [
    ("map", &[]),
    ("lidar", &[]),
    ("localizer", &[0, 1]),
    ("planner", &[2]),
    ("controller", &[2]),
    ("navigator", &[3, 4]),
    ("docking", &[1]),
];

/// The manager's default.
pub const BOND_TIMEOUT: Duration = Duration::from_secs(4);
/// What the manager logs after a start-up or recovery, and when it has lost a node.
pub const ALL_ACTIVE: &str = "Managed nodes are active";
pub const LOST: &str = "Lost /";

/// Makes the command for a program, in some domain or on some host.
pub type Place<'a> = &'a dyn Fn(&Path) -> Command;

/// Whether `node` cannot run without `needed`.
pub fn depends_on(node: usize, needed: usize) -> bool {
    NODES[node]
        .1
        .iter()
        .any(|&next| next == needed || depends_on(next, needed))
}

pub fn system_now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

#[track_caller]
pub fn await_that(what: &str, mut condition: impl FnMut() -> bool) {
    poll(PATIENCE, || condition().then_some(()))
        .unwrap_or_else(|| panic!("waited in vain until {what}"));
}

pub fn start_node(place: Place, index: usize, arguments: &[&str]) -> Process {
    let (name, needs) = NODES[index];
    let mut command = place(&std::env::current_exe().unwrap());
    command.args([member::PROGRAM, name]).args(arguments);
    if let Some(&need) = needs.first() {
        command.args(["--ros-args", "-r", &format!("in:={}/out", NODES[need].0)]);
    }
    Process::spawn(&mut command)
}

pub fn start_manager(place: Place, parameters: &[&str]) -> Process {
    let mut command = place(
        &std::env::current_exe()
            .unwrap()
            .with_file_name("lifecycle_manager"),
    );
    let list = |nodes: &[usize]| Vec::from_iter(nodes.iter().map(|&node| NODES[node].0)).join(",");
    let all = list(&Vec::from_iter(0..NODES.len()));
    command.args([
        "--ros-args",
        "-p",
        "autostart:=true",
        "-p",
        &format!("node_names:=[{all}]"),
    ]);
    for (name, needs) in NODES.into_iter().filter(|(_, needs)| !needs.is_empty()) {
        command.args(["-p", &format!("dependencies.{name}:=[{}]", list(needs))]);
    }
    for parameter in parameters {
        command.args(["-p", parameter]);
    }
    Process::spawn(&mut command)
}

pub struct Stack {
    pub manager: Process,
    pub nodes: Vec<Process>,
}

impl Stack {
    /// Starts all eight processes at once, with the manager at a random place among them.
    pub fn start(manager: impl FnOnce() -> Process, node: impl Fn(usize) -> Process) -> Self {
        let mut nodes = Vec::from_iter((0..fastrand::usize(..=NODES.len())).map(&node));
        let manager = manager();
        nodes.extend((nodes.len()..NODES.len()).map(node));
        Self { manager, nodes }
    }

    /// How often the manager has logged `text`.
    pub fn logged(&self, text: &str) -> usize {
        self.manager.output().matches(text).count()
    }

    pub fn hooks(&self, node: usize) -> Vec<(String, Duration)> {
        member::hooks(&self.nodes[node].output())
    }

    /// Waits until the manager has said anew that all is active, and the nodes' own hooks agree.
    #[track_caller]
    pub fn await_active(&self, times_before: usize) {
        let is_active = |node| {
            self.hooks(node)
                .pop()
                .is_some_and(|(hook, _)| hook == "activate")
        };
        await_that("the stack is active", || {
            self.logged(ALL_ACTIVE) > times_before && (0..NODES.len()).all(is_active)
        });
    }

    /// Ends the manager and then the nodes, all of which must exit cleanly.
    pub fn stop(&mut self) {
        for processes in [std::slice::from_mut(&mut self.manager), &mut self.nodes] {
            processes.iter().for_each(|process| process.signal("INT"));
            for process in processes {
                let status = process.wait();
                assert!(
                    status.success(),
                    "process {} ended with {status}",
                    process.id()
                );
            }
        }
    }
}
