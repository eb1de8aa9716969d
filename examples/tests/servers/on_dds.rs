//! The programs themselves, with their parameter files, driven by rclpy.

use crate::{
    config,
    support::{Domain, Process, PATIENCE},
};

/// Runs the script of the server's name against it, then interrupts the server.
fn drive(name: &str, program: &str) {
    let domain = Domain::claim();
    let mut server = domain.command(program);
    let mut server = Process::spawn(server.args(["--ros-args", "--params-file", &config(name)]));
    let script = format!("{}/tests/servers/{name}.py", env!("CARGO_MANIFEST_DIR"));
    let mut client = Process::spawn(domain.command("python3").args(["-B", &script]));
    assert!(client.wait_for(4 * PATIENCE).success());
    server.signal("INT");
    assert!(server.wait().success());
}

#[test]
fn rclpy_drives_the_velocity_smoother() {
    drive("velocity_smoother", env!("CARGO_BIN_EXE_velocity_smoother"));
}

#[test]
fn rclpy_drives_the_motor_driver() {
    drive("motor_driver", env!("CARGO_BIN_EXE_motor_driver"));
}

#[test]
fn rclpy_drives_the_planner_server() {
    drive("planner_server", env!("CARGO_BIN_EXE_planner_server"));
}
