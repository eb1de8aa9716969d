//! `lifecycle_manager` with rclpy's nodes and ours.

mod commands;
mod interface;
mod recovery;

use rclrs_lifecycle::{
    plain::{PlainClient, PlainNode},
    ros_env::{
        diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus},
        nav2_msgs::srv::{ManageLifecycleNodes, ManageLifecycleNodes_Request},
        std_srvs::srv::Trigger,
    },
    Runtime,
};
use rclrs_lifecycle_manager::reconciler::Command;

use crate::support::{expect, Domain, Inbox, Process, PATIENCE};

/// A domain, and a client of the manager in it.
struct Stack {
    peer: PlainNode,
    manage_nodes: PlainClient<ManageLifecycleNodes>,
    is_active: PlainClient<Trigger>,
    runtime: Runtime,
    domain: Domain,
}

impl Stack {
    fn new() -> Self {
        let domain = Domain::claim();
        let runtime = domain.runtime();
        let peer = runtime.add_plain_node("peer").unwrap();
        Self {
            manage_nodes: peer
                .create_client("lifecycle_manager/manage_nodes")
                .unwrap(),
            is_active: peer.create_client("lifecycle_manager/is_active").unwrap(),
            peer,
            runtime,
            domain,
        }
    }

    fn rclpy(&self, nodes: &[&str]) -> Process {
        crate::rclpy_nodes(&self.domain, nodes)
    }

    /// Starts a manager that is patient with a loaded machine, unless `parameters` say otherwise.
    fn manager(&self, parameters: &[&str]) -> Process {
        let parameters = ["service_timeout:=20"].iter().chain(parameters);
        self.manager_with(&Vec::from_iter(
            parameters.flat_map(|parameter| ["-p", parameter]),
        ))
    }

    fn manager_with(&self, ros_arguments: &[&str]) -> Process {
        let mut command = self.domain.command(env!("CARGO_BIN_EXE_lifecycle_manager"));
        Process::spawn(command.arg("--ros-args").args(ros_arguments))
    }

    fn request(command: Command) -> ManageLifecycleNodes_Request {
        let number = Command::ALL
            .iter()
            .position(|known| *known == command)
            .unwrap();
        ManageLifecycleNodes_Request {
            command: number as u8,
        }
    }

    #[track_caller]
    fn command(&self, command: Command) -> bool {
        // An answer shows that discovery is complete, so the reply that matters will not be lost.
        self.is_active();
        self.manage_nodes
            .call(Self::request(command), PATIENCE)
            .wait()
            .unwrap()
            .success
    }

    #[track_caller]
    fn is_active(&self) -> bool {
        let ask = |_| {
            self.is_active
                .call(Default::default(), PATIENCE / 10)
                .wait()
                .ok()
        };
        (0..10)
            .find_map(ask)
            .expect("is_active never answered")
            .success
    }

    #[track_caller]
    fn expect_active(&self, active: bool) {
        expect(&self.peer, &format!("is_active is {active}"), || {
            self.is_active() == active
        });
    }

    /// Waits for diagnostics whose message has `text` in it.
    #[track_caller]
    fn expect_diagnostics(&self, text: &str) -> DiagnosticStatus {
        let inbox = Inbox::<DiagnosticArray>::new(&self.peer, "/diagnostics");
        let mut seen = inbox.until(|array| array.status[0].message.contains(text));
        seen.pop().unwrap().status.remove(0)
    }

    /// Waits until the process has run as many hooks as expected, and compares them.
    #[track_caller]
    fn expect_hooks(&self, nodes: &Process, expected: &[&str]) {
        let hooks = || {
            let output = nodes.output();
            Vec::from_iter(
                output
                    .lines()
                    .filter_map(|line| Some(line.strip_prefix("hook ")?.to_owned())),
            )
        };
        self.peer
            .wait_until(PATIENCE, || hooks().len() >= expected.len());
        assert_eq!(hooks(), expected);
    }
}
