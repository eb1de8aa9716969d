//! Answers `compute_path_to_pose` with a path on the latched map.

use rclrs_lifecycle_examples::planner_server::PlannerServer;

fn main() -> std::process::ExitCode {
    rclrs_lifecycle::run::<PlannerServer>("planner_server")
}
