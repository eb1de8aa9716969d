//! The three servers: on the mock executor one by one and together, and as programs on DDS.

mod motor_driver;
mod on_dds;
// Humble's result has no error code to look at.
#[cfg(not(ros_distro = "humble"))]
mod planner_server;
#[cfg(not(ros_distro = "humble"))]
mod robot;
#[path = "../../../rclrs_lifecycle/tests/support/mod.rs"]
mod support;
mod velocity_smoother;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::geometry_msgs::msg::{Twist, Vector3},
};

fn config(server: &str) -> String {
    format!("{}/config/{server}.yaml", env!("CARGO_MANIFEST_DIR"))
}

fn twist(forward: f64, turn: f64) -> Twist {
    Twist {
        linear: Vector3 {
            x: forward,
            y: 0.0,
            z: 0.0,
        },
        angular: Vector3 {
            x: 0.0,
            y: 0.0,
            z: turn,
        },
    }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let is_close = actual
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(
        is_close && actual.len() == expected.len(),
        "{actual:?} is not {expected:?}"
    );
}

fn times_logged(ros: &MockExecutor, text: &str) -> usize {
    ros.logs()
        .iter()
        .filter(|line| line.text.contains(text))
        .count()
}
