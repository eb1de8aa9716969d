//! Serves `compute_path_to_pose` on the latched `map`. Each goal is planned in a task of its own.

mod bitmap;
mod error;
mod frames;
mod free_space;
mod map;
mod planners;
mod request;
mod search;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use rclrs_lifecycle::{
    parameter_struct,
    prelude::*,
    ros_env::{
        geometry_msgs::msg::{Pose, PoseStamped},
        nav2_msgs::action::{ComputePathToPose, ComputePathToPose_Goal as Goal},
        nav_msgs::msg::{OccupancyGrid, Path},
        tf2_msgs::msg::TFMessage,
    },
    ActionOptions,
};

use self::{
    error::{Code, PlanError},
    frames::Frames,
    map::{Map, Obstacles},
    planners::Planner,
    request::{Located, Request},
};

use crate::COMPLAINT_PERIOD;

parameter_struct! {
    struct Settings {
        /// The names of the planners. Each has its own parameters under its name.
        #[parameter(read_only)]
        planner_plugins: Vec<String> = ["GridBased"],
        /// The frame whose pose is the start of a goal that gives none.
        robot_base_frame: String = "base_link",
        /// How old the robot's pose may be, in seconds.
        #[parameter(positive)]
        max_pose_age: Duration = Duration::from_secs(2),
        /// How long a goal waits for the map and for transforms, in seconds.
        costmap_update_timeout: Duration = Duration::from_secs(1),
        /// A plan that takes longer than one period of this gets a warning. 0 turns that off.
        #[parameter(range(0.0..))]
        expected_planner_frequency: f64 = 1.0,
        /// How long a client can still ask for a result, in seconds.
        #[parameter(positive, read_only)]
        action_server_result_timeout: Duration = Duration::from_secs(10),
    }

    fn validate(&self) -> Result<(), String> {
        let names = &self.planner_plugins;
        if names.is_empty() {
            return Err("planner_plugins is empty".into());
        }
        let is_bad = |(i, name): &(usize, &String)| name.is_empty() || names[..*i].contains(name);
        match names.iter().enumerate().find(is_bad) {
            Some((_, name)) => Err(format!("planner_plugins: {name:?} is empty or repeated")),
            None => Ok(()),
        }
    }
}

/// Plans paths on an occupancy grid.
pub struct PlannerServer {
    settings: Parameter<Settings>,
    obstacles: Parameter<Obstacles>,
    planners: BTreeMap<String, Arc<dyn Planner>>,
    /// The latest map, or what a goal is told for want of one.
    map: Result<Arc<Map>, PlanError>,
    frames: Frames,
    plans: Publisher<Path>,
}

impl LifecycleNode for PlannerServer {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let settings = ctx.declare_parameters::<Settings>("")?;
        let mut planners = BTreeMap::new();
        for name in settings.get().planner_plugins {
            let planner = planners::load(ctx, &name)?;
            planners.insert(name, planner);
        }

        ctx.create_subscription("map".latched_qos(), Self::on_map)?;
        // Ungated, so that the first goal after an activation does not start from an old pose.
        ctx.create_subscription("/tf".keep_last(100).ungated(), |node, ctx, message| {
            node.on_transforms(ctx, message, false)
        })?;
        ctx.create_subscription(
            "/tf_static".latched_qos().keep_last(100),
            |node, ctx, message| node.on_transforms(ctx, message, true),
        )?;
        let action = ActionOptions::new("compute_path_to_pose")
            .result_timeout(settings.get().action_server_result_timeout);
        ctx.create_action_server(action, Self::on_goal)?;

        Ok(Self {
            settings,
            obstacles: ctx.declare_parameters("")?,
            planners,
            map: Err(Code::Timeout.because("no map has come; it must be latched")),
            frames: Frames::new(),
            plans: ctx.create_publisher("plan".keep_last(1))?,
        })
    }
}

impl PlannerServer {
    /// A bad map replaces a good one too: the good one is out of date.
    fn on_map(&mut self, ctx: &mut Context<Self>, grid: OccupancyGrid) -> Result {
        self.map = Map::new(grid, self.obstacles.get())
            .map(Arc::new)
            .map_err(|error| {
                let reason = format!("the map cannot be used: {error:#}");
                ctx.logger().error(&reason);
                Code::Unknown.because(reason)
            });
        Ok(())
    }

    fn on_transforms(
        &mut self,
        ctx: &Context<Self>,
        message: TFMessage,
        is_static: bool,
    ) -> Result {
        for sample in &message.transforms {
            if let Err(error) = self.frames.insert(sample, is_static) {
                let frame = &sample.child_frame_id;
                ctx.logger()
                    .throttled(COMPLAINT_PERIOD)
                    .warn(format_args!("ignoring the transform of {frame:?}: {error}"));
            }
        }
        Ok(())
    }

    fn on_goal(&mut self, ctx: &mut Context<Self>, goal: GoalRequest<ComputePathToPose>) -> Result {
        let request = Request {
            server: ctx.handle(),
            planner: self.planner(&goal.goal().planner_id),
            settings: self.settings.get(),
            plans: self.plans.clone(),
        };
        goal.accept_as_task(move |goal, stop| request.answer(goal.goal(), stop));
        Ok(())
    }

    fn planner(&self, id: &str) -> Result<Arc<dyn Planner>, PlanError> {
        let planner = match (id, self.planners.len()) {
            ("", 1) => self.planners.values().next(),
            _ => self.planners.get(id),
        };
        planner.cloned().ok_or_else(|| {
            let names = self.planners.keys();
            Code::InvalidPlanner.because(format_args!("planner_id {id:?} is not one of {names:?}"))
        })
    }

    /// The map, and both ends of the path in its frame.
    fn locate(&self, goal: &Goal, now: Duration) -> Result<Located, PlanError> {
        let map = self.map.clone()?;
        let explain = |what: &str, pose: Result<Pose>| {
            pose.map_err(|error| Code::TfError.because(format_args!("{what}: {error:#}")))
        };
        let start = match goal.use_start {
            true => explain("the start", self.frames.transform(&goal.start, map.frame()))?,
            false => explain("the robot's pose", self.robot_pose(map.frame(), now))?,
        };
        let goal = explain("the goal", self.frames.transform(&goal.goal, map.frame()))?;
        Ok(Located { map, start, goal })
    }

    fn robot_pose(&self, frame: &str, now: Duration) -> Result<Pose> {
        let settings = self.settings.get();
        let newest = self.frames.newest(frame, &settings.robot_base_frame)?;
        let age = now.saturating_sub(newest.unwrap_or(now));
        ensure!(
            age <= settings.max_pose_age,
            "it is {age:.1?} old, which is more than max_pose_age"
        );
        let mut origin = PoseStamped::default();
        origin.header.frame_id = settings.robot_base_frame;
        self.frames.transform(&origin, frame)
    }
}
