//! The algorithms that `planner_plugins` can name. A new one implements [`Planner`] and joins [`load`].

use std::{sync::Arc, time::Duration};

use rclrs_lifecycle::{
    parameter_enum, parameter_struct,
    prelude::*,
    ros_env::geometry_msgs::msg::{Point, Pose},
};

use super::{
    bitmap::Cell,
    error::{Code, PlanError},
    map::Map,
    search::shortest_path,
};
use crate::heading::orientation;

/// One end of a path, which lies on the map.
pub struct End {
    pub pose: Pose,
    pub cell: Cell,
}

pub struct Problem<'a> {
    pub map: &'a Map,
    pub start: End,
    pub goal: End,
    /// A planner that takes long checks this often.
    pub stop: &'a StopToken,
}

pub trait Planner: Send + Sync {
    /// The poses from start to goal, in the map's frame. A [`PlanError`] says why there are none.
    fn plan(&self, problem: &Problem) -> Result<Vec<Pose>>;
}

parameter_enum! {
    enum Plugin {
        GridSearch = "GridSearch",
        StraightLine = "StraightLine",
        Navfn = "nav2_navfn_planner::NavfnPlanner",
        HumbleNavfn = "nav2_navfn_planner/NavfnPlanner",
    }
}

/// Declares the parameters under `name`, and makes the planner that they describe.
pub fn load<N: LifecycleNode>(ctx: &mut Context<N>, name: &str) -> Result<Arc<dyn Planner>> {
    let key = format!("{name}.plugin");
    let plugin = key.description("The algorithm.").read_only();
    let plugin = ctx.declare_parameter(plugin, Plugin::GridSearch)?.get();
    if matches!(plugin, Plugin::Navfn | Plugin::HumbleNavfn) {
        ctx.logger()
            .info(format_args!("{name}: GridSearch stands in for NavFn"));
    }
    Ok(match plugin {
        Plugin::StraightLine => Arc::new(ctx.declare_parameters::<StraightLine>(name)?),
        _ => Arc::new(ctx.declare_parameters::<GridSearch>(name)?),
    })
}

parameter_struct! {
    /// A shortest path around obstacles.
    struct GridSearch {
        /// How far from a goal that cannot be reached the path may end, in metres.
        #[parameter(range(0.0..))]
        tolerance: f64 = 0.5,
        /// Whether the path may cross unknown cells.
        allow_unknown: bool = true,
        /// Whether the last pose faces along the path, and not as the goal does.
        use_final_approach_orientation: bool = false,
        /// How long the search may take, in seconds.
        #[parameter(positive)]
        max_planning_time: Duration = Duration::from_secs(5),
    }
}

impl Planner for Parameter<GridSearch> {
    fn plan(&self, problem: &Problem) -> Result<Vec<Pose>> {
        let (
            settings,
            Problem {
                map,
                start,
                goal,
                stop,
            },
        ) = (self.get(), problem);
        let space = map.free_space(settings.allow_unknown);

        // A robot that has drifted too near a wall may move away from it. No obstacle is within its
        // radius of a free cell, so none lies on the way there.
        let first = space
            .nearest(start.cell, map.in_cells(map.robot_radius()), None)
            .ok_or_else(|| occupied(Code::StartOccupied, "start", start))?;
        let tolerance = map.in_cells(settings.tolerance);
        let no_path = || match space.nearest(goal.cell, tolerance, None) {
            None => occupied(Code::GoalOccupied, "goal", goal),
            Some(_) => Code::NoValidPath.because(format_args!(
                "no path leads to within {} m of the goal",
                settings.tolerance
            )),
        };
        let last = space.nearest(goal.cell, tolerance, space.region(first));
        let last = last.ok_or_else(no_path)?;

        let (clock, limit) = (stop.clock(), settings.max_planning_time);
        let began = clock.steady_now();
        let cells = shortest_path(space, first, last, || {
            stop.check()?;
            ensure!(
                clock.steady_now() - began <= limit,
                Code::Timeout.because(format_args!("the search took more than {limit:?}"))
            );
            Ok(())
        })?;

        let cells = cells.ok_or_else(no_path)?.into_iter();
        let between = cells.filter(|&cell| cell != start.cell && cell != goal.cell);
        let mut points = vec![start.pose.position.clone()];
        points.extend(between.map(|cell| map.centre(cell)));
        if last == goal.cell {
            points.push(goal.pose.position.clone());
        }
        Ok(poses(
            points,
            problem,
            settings.use_final_approach_orientation,
        ))
    }
}

parameter_struct! {
    /// The straight line to the goal, if nothing is in the way.
    struct StraightLine {
        /// The greatest distance between two poses, in metres.
        #[parameter(range(0.001..))]
        interpolation_resolution: f64 = 0.1,
        /// Whether the path may cross unknown cells.
        allow_unknown: bool = true,
    }
}

/// 10 km at 1 cm.
const MOST_POSES: f64 = 1e6;

impl Planner for Parameter<StraightLine> {
    fn plan(&self, problem: &Problem) -> Result<Vec<Pose>> {
        let (
            settings,
            Problem {
                map, start, goal, ..
            },
        ) = (self.get(), problem);
        let space = map.free_space(settings.allow_unknown);
        if !space.is_free(start.cell) {
            bail!(occupied(Code::StartOccupied, "start", start));
        }
        if !space.is_free(goal.cell) {
            bail!(occupied(Code::GoalOccupied, "goal", goal));
        }
        let (from, to) = (&start.pose.position, &goal.pose.position);
        let length = (to.x - from.x).hypot(to.y - from.y);
        let line = |steps: f64| {
            let steps = steps.ceil().max(1.0);
            let between = (0..steps as u64).map(move |step| Point {
                x: from.x + (to.x - from.x) * step as f64 / steps,
                y: from.y + (to.y - from.y) * step as f64 / steps,
                z: from.z,
            });
            between.chain([to.clone()])
        };

        let mut at = start.cell;
        for point in line(2.0 * map.in_cells(length)) {
            let next = map.cell(&point);
            let next = next.filter(|next| space.can_step(at, (next.0 - at.0, next.1 - at.1)));
            at = next.ok_or_else(|| {
                Code::NoValidPath.because(format_args!("the line is blocked at {}", place(&point)))
            })?;
        }
        let steps = length / settings.interpolation_resolution;
        if steps > MOST_POSES {
            let reason = format_args!("the path would have more than {MOST_POSES} poses");
            bail!(Code::Unknown.because(reason));
        }
        Ok(poses(line(steps).collect(), problem, false))
    }
}

/// A position, for a message to a person.
pub fn place(point: &Point) -> String {
    format!("({:.2}, {:.2})", point.x, point.y)
}

fn occupied(code: Code, which: &str, end: &End) -> PlanError {
    let place = place(&end.pose.position);
    code.because(format_args!(
        "the {which} {place} is in or too near an obstacle"
    ))
}

/// Each pose faces the next. The last faces as the goal does, unless it is to keep its heading.
fn poses(mut points: Vec<Point>, problem: &Problem, keeps_heading: bool) -> Vec<Pose> {
    points.dedup_by(|a, b| (a.x, a.y) == (b.x, b.y));
    let mut heading = problem.start.pose.orientation.clone();
    let face = |(index, point): (usize, &Point)| {
        match points.get(index + 1) {
            Some(next) => heading = orientation((next.y - point.y).atan2(next.x - point.x)),
            None if keeps_heading => {}
            None => heading = problem.goal.pose.orientation.clone(),
        }
        Pose {
            position: point.clone(),
            orientation: heading.clone(),
        }
    };
    points.iter().enumerate().map(face).collect()
}
