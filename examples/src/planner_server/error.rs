//! Why there is no path, in the terms of `nav2_msgs/action/ComputePathToPose`.

/// The result's `error_code`. Humble's result has no such field, so there only the log tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Unknown = 200,
    InvalidPlanner = 201,
    TfError = 202,
    StartOutsideMap = 203,
    GoalOutsideMap = 204,
    StartOccupied = 205,
    GoalOccupied = 206,
    Timeout = 207,
    NoValidPath = 208,
}

impl Code {
    pub fn because(self, reason: impl ToString) -> PlanError {
        PlanError {
            code: self,
            reason: reason.to_string(),
        }
    }
}

/// Aborts the goal. Any other error from a goal's task is a fault of the node, or the task's being stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no path ({code:?}): {reason}")]
pub struct PlanError {
    pub code: Code,
    pub reason: String,
}
