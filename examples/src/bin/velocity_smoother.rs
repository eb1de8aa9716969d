//! Limits the velocity and the acceleration of commands, in place of Nav2's `velocity_smoother`.

use rclrs_lifecycle_examples::velocity_smoother::VelocitySmoother;

fn main() -> std::process::ExitCode {
    rclrs_lifecycle::run::<VelocitySmoother>("velocity_smoother")
}
