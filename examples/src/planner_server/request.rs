//! One goal, from its checks to its result. All of this runs in the goal's task.

use std::{sync::Arc, time::Duration};

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{
        builtin_interfaces,
        geometry_msgs::msg::{Point, Pose, PoseStamped},
        nav2_msgs::action::ComputePathToPose_Result as PathResult,
        nav_msgs::msg::Path,
        std_msgs::msg::Header,
    },
    time::to_stamp,
};

use super::{
    error::{Code, PlanError},
    frames::rotation,
    map::Map,
    planners::{place, End, Planner, Problem},
    Goal, PlannerServer, Settings,
};

const RETRY_PERIOD: Duration = Duration::from_millis(10);

pub(super) struct Request {
    pub server: NodeHandle<PlannerServer>,
    pub planner: Result<Arc<dyn Planner>, PlanError>,
    pub settings: Settings,
    pub plans: Publisher<Path>,
}

pub(super) struct Located {
    pub map: Arc<Map>,
    pub start: Pose,
    pub goal: Pose,
}

impl Request {
    pub fn answer(&self, goal: &Goal, stop: &StopToken) -> Result<GoalOutcome<PathResult>> {
        let began = stop.clock().steady_now();
        let planned = self.plan(goal, stop);
        let took = stop.clock().steady_now() - began;
        let stamp = to_stamp(took);
        let mut result = PathResult {
            planning_time: builtin_interfaces::msg::Duration {
                sec: stamp.sec,
                nanosec: stamp.nanosec,
            },
            ..Default::default()
        };
        match planned {
            Ok(path) => {
                if took.as_secs_f64() * self.settings.expected_planner_frequency > 1.0 {
                    stop.logger().warn(format_args!(
                        "planning took {took:.1?}, which is too long for expected_planner_frequency"
                    ));
                }
                self.plans.publish(&path)?;
                result.path = path;
                Ok(GoalOutcome::Succeeded(result))
            }
            Err(error) => {
                let error: PlanError = error.downcast()?;
                stop.logger().warn(&error);
                #[cfg(not(ros_distro = "humble"))]
                {
                    (result.error_code, result.error_msg) = (error.code as u16, error.reason);
                }
                Ok(GoalOutcome::Aborted(result))
            }
        }
    }

    fn plan(&self, request: &Goal, stop: &StopToken) -> Result<Path> {
        let planner = self.planner.clone()?;
        if request.use_start {
            check(&request.start.pose, "start", Code::StartOutsideMap)?;
        }
        check(&request.goal.pose, "goal", Code::GoalOutsideMap)?;

        let Located { map, start, goal } = self.locate(request, stop)?;
        let end = |pose: Pose, which, code: Code| match map.cell(&pose.position) {
            Some(cell) => Ok(End { pose, cell }),
            None => Err(code.because(format_args!(
                "the {which} {} is outside the map",
                place(&pose.position)
            ))),
        };
        let poses = planner.plan(&Problem {
            map: &map,
            start: end(start, "start", Code::StartOutsideMap)?,
            goal: end(goal, "goal", Code::GoalOutsideMap)?,
            stop,
        })?;

        let header = Header {
            stamp: stop.clock().stamp(),
            frame_id: map.frame().into(),
        };
        let stamped = |pose| PoseStamped {
            header: header.clone(),
            pose,
        };
        Ok(Path {
            poses: poses.into_iter().map(stamped).collect(),
            header,
        })
    }

    /// Asks the node, which owns the map and the transforms, until it has them or the time is up.
    fn locate(&self, goal: &Goal, stop: &StopToken) -> Result<Located> {
        let began = stop.clock().steady_now();
        loop {
            let goal = goal.clone();
            let located = self
                .server
                .call(move |node, ctx| Ok(node.locate(&goal, ctx.now())))
                .wait()?;
            let has_time = stop.clock().steady_now() - began < self.settings.costmap_update_timeout;
            match located {
                Err(PlanError {
                    code: Code::Timeout | Code::TfError,
                    ..
                }) if has_time => stop.sleep_steady(RETRY_PERIOD)?,
                located => return Ok(located?),
            }
        }
    }
}

fn check(pose: &Pose, which: &str, outside: Code) -> Result<(), PlanError> {
    let Point { x, y, z } = pose.position;
    if ![x, y, z].iter().all(|part| part.is_finite()) {
        return Err(outside.because(format_args!("the {which} ({x}, {y}, {z}) is not finite")));
    }
    let invalid = |error| Code::Unknown.because(format_args!("the {which}'s orientation: {error}"));
    rotation(&pose.orientation).map(drop).map_err(invalid)
}
