//! Three servers that make a small robot. The programs in `src/bin` run them, and the tests add the same
//! types to a mock executor.

mod heading;
pub mod motor_driver;
pub mod planner_server;
mod twist;
pub mod velocity_smoother;

/// How often a server repeats a warning about an input that comes many times a second.
const COMPLAINT_PERIOD: std::time::Duration = std::time::Duration::from_secs(5);
