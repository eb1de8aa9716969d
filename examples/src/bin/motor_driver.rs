//! Drives a simulated pair of wheels. For a real robot, name its `Device` and its port here.

use rclrs_lifecycle_examples::motor_driver::{MotorDriver, SimulatedDevice};

type Driver = MotorDriver<SimulatedDevice>;

fn main() -> std::process::ExitCode {
    rclrs_lifecycle::run::<Driver>(Driver::options("motor_driver", ()))
}
