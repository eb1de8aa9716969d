//! The programs as users run them, on real DDS.

mod manager;
#[path = "../../rclrs_lifecycle/tests/support/mod.rs"]
mod support;
mod tool;

use support::{Domain, Process};

/// Starts the nodes of `nodes.py` in one process.
fn rclpy_nodes(domain: &Domain, nodes: &[&str]) -> Process {
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/programs/manager/nodes.py"
    );
    let process = Process::spawn(domain.command("python3").arg(script).args(nodes));
    process.expect_output("ready");
    process
}
