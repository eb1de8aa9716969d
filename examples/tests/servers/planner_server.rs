//! The room is 10 m square, in cells of 10 cm. Its wall at x = 5 leaves a door above y = 8.

use std::{f64::consts::FRAC_1_SQRT_2, time::Duration};

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{
        geometry_msgs::msg::{PoseStamped, Quaternion, TransformStamped},
        nav2_msgs::action::{
            ComputePathToPose, ComputePathToPose_Goal as Goal, ComputePathToPose_Result as Answer,
        },
        nav_msgs::msg::{OccupancyGrid, Path},
        tf2_msgs::msg::TFMessage,
    },
    time::to_stamp,
    GoalStatus, SentGoal,
};
use rclrs_lifecycle_examples::planner_server::PlannerServer;

use crate::{assert_close, config, support::ms};

const ACTION: &str = "compute_path_to_pose";
const QUARTER_TURN: Quaternion = Quaternion {
    x: 0.0,
    y: 0.0,
    z: FRAC_1_SQRT_2,
    w: FRAC_1_SQRT_2,
};

fn grid(side: u32, value: impl Fn(u32, u32) -> i8) -> OccupancyGrid {
    let mut grid = OccupancyGrid::default();
    grid.header.frame_id = "map".into();
    (grid.info.width, grid.info.height, grid.info.resolution) = (side, side, 0.1);
    grid.data = (0..side * side)
        .map(|i| value(i % side, i / side))
        .collect();
    grid
}

fn room_with_door(door: i8) -> OccupancyGrid {
    grid(100, |x, y| match (x, y) {
        (50, 80..) => door,
        (50, _) => 100,
        _ => 0,
    })
}

pub fn room() -> OccupancyGrid {
    room_with_door(0)
}

fn pose(frame: &str, (x, y): (f64, f64)) -> PoseStamped {
    let mut pose = PoseStamped::default();
    pose.header.frame_id = frame.into();
    (pose.pose.position.x, pose.pose.position.y) = (x, y);
    pose
}

pub fn from_robot(goal: (f64, f64)) -> Goal {
    Goal {
        goal: pose("map", goal),
        ..Default::default()
    }
}

fn between(start: (f64, f64), goal: (f64, f64)) -> Goal {
    Goal {
        start: pose("map", start),
        use_start: true,
        ..from_robot(goal)
    }
}

fn through_the_door() -> Goal {
    between((2.0, 1.0), (8.0, 1.0))
}

pub fn link(parent: &str, child: &str, x: f64, time: Duration) -> TFMessage {
    let mut link = TransformStamped::default();
    (link.header.frame_id, link.child_frame_id) = (parent.into(), child.into());
    (link.header.stamp, link.transform.translation.x) = (to_stamp(time), x);
    TFMessage {
        transforms: vec![link],
    }
}

pub fn points(path: &Path) -> Vec<[f64; 2]> {
    let positions = path.poses.iter().map(|pose| &pose.pose.position);
    positions.map(|position| [position.x, position.y]).collect()
}

fn options() -> NodeOptions {
    NodeOptions::new("planner_server").parameter_file(config("planner_server"))
}

struct Rig {
    ros: MockExecutor,
    node: NodeHandle<PlannerServer>,
}

impl Rig {
    fn without_map(options: NodeOptions) -> Result<Self> {
        let mut ros = MockExecutor::new();
        let node = ros.add_node(options)?;
        ros.bring_up(&node)?;
        Ok(Self { ros, node })
    }

    fn new(options: NodeOptions, map: OccupancyGrid) -> Result<Self> {
        let mut rig = Self::without_map(options)?;
        rig.ros.publish("map".latched_qos(), map);
        Ok(rig)
    }

    fn send(&mut self, goal: Goal) -> Result<SentGoal<ComputePathToPose>> {
        self.ros.send_goal(ACTION, goal)
    }

    fn plan(&mut self, goal: Goal) -> Result<Path> {
        match self.send(goal)?.wait()? {
            GoalOutcome::Succeeded(answer) => Ok(answer.path),
            other => bail!("{other:?}"),
        }
    }

    #[track_caller]
    fn assert_fails(&mut self, goal: Goal, code: u16, reason: &str) {
        let outcome = self.send(goal).unwrap().wait().unwrap();
        assert_eq!(outcome.status(), GoalStatus::Aborted);
        let Answer {
            error_code,
            error_msg,
            ..
        } = outcome.into_result();
        assert!(
            error_code == code && error_msg.contains(reason),
            "{error_code}: {error_msg}"
        );
        assert_eq!(self.node.state(), State::Active);
    }
}

#[test]
fn a_path_joins_its_ends_in_small_steps_and_keeps_the_robot_off_the_wall() -> Result {
    let mut rig = Rig::new(options(), room())?;
    let plans = rig.ros.record::<Path>("plan");
    let mut goal = through_the_door();
    goal.goal.pose.orientation = QUARTER_TURN;
    let path = rig.plan(goal)?;
    let points = points(&path);

    assert_eq!(
        [points[0], points[points.len() - 1]],
        [[2.0, 1.0], [8.0, 1.0]]
    );
    let steps: Vec<_> = points
        .windows(2)
        .map(|p| (p[1][0] - p[0][0]).hypot(p[1][1] - p[0][1]))
        .collect();
    assert!(steps.iter().all(|&step| step > 0.0 && step < 0.22));
    assert!((16.0..17.2).contains(&steps.iter().sum::<f64>()));
    assert!(points
        .iter()
        .all(|[x, y]| (x - 5.05).hypot((y - 7.95).max(0.0)) > 0.2));
    assert_close(
        &[path.poses[points.len() - 1].pose.orientation.z],
        &[QUARTER_TURN.z],
    );
    assert!(path.header.frame_id == "map" && path.poses.iter().all(|p| p.header == path.header));
    assert_eq!(plans.take(), [path]);
    Ok(())
}

#[test]
fn the_last_pose_can_face_along_the_path_and_a_path_can_be_one_pose() -> Result {
    let options = options().parameter("GridBased.use_final_approach_orientation", true);
    let mut rig = Rig::new(options, room())?;
    let path = rig.plan(between((1.05, 1.05), (1.05, 2.05)))?;
    assert_close(&[path.poses[10].pose.orientation.z], &[QUARTER_TURN.z]);
    assert_eq!(
        points(&rig.plan(between((1.0, 1.0), (1.0, 1.0)))?),
        [[1.0, 1.0]]
    );
    Ok(())
}

#[test]
fn a_map_from_before_configure_is_used_and_a_newer_one_replaces_it() -> Result {
    let mut ros = MockExecutor::new();
    ros.publish("map".latched_qos(), room());
    let node = ros.add_node(options())?;
    ros.request_transition(&node, Transition::Configure)?;
    let mut rig = Rig { ros, node };
    assert!(rig.send(through_the_door()).is_err(), "it is Inactive");
    rig.ros.bring_up(&rig.node)?;
    rig.plan(through_the_door())?;
    rig.ros.publish("map".latched_qos(), room_with_door(100));
    rig.assert_fails(through_the_door(), Answer::NO_VALID_PATH, "no path leads");
    Ok(())
}

#[test]
fn a_goal_waits_for_the_map_but_not_for_ever() -> Result {
    let mut rig = Rig::without_map(options())?;
    rig.assert_fails(through_the_door(), Answer::TIMEOUT, "no map");
    rig.ros
        .schedule(ms(900), |ros| ros.publish("map".latched_qos(), room()));
    rig.plan(through_the_door()).map(drop)
}

#[test]
fn each_bad_goal_gets_its_code() -> Result {
    let mut rig = Rig::new(options(), grid(100, |x, _| if x > 70 { 100 } else { 0 }))?;
    let (free, walled, nan) = ((1.0, 1.0), (9.0, 1.0), (f64::NAN, 1.0));
    let edited = |edit: fn(&mut Goal)| {
        let mut goal = between(free, free);
        edit(&mut goal);
        goal
    };
    for (goal, code, reason) in [
        (
            between((-0.01, 1.0), free),
            Answer::START_OUTSIDE_MAP,
            "outside",
        ),
        (
            between(free, (1.0, 10.0)),
            Answer::GOAL_OUTSIDE_MAP,
            "outside",
        ),
        (
            between(free, (1e300, 1.0)),
            Answer::GOAL_OUTSIDE_MAP,
            "outside",
        ),
        (between(nan, free), Answer::START_OUTSIDE_MAP, "not finite"),
        (between(free, nan), Answer::GOAL_OUTSIDE_MAP, "not finite"),
        (between(walled, free), Answer::START_OCCUPIED, "obstacle"),
        (between(free, walled), Answer::GOAL_OCCUPIED, "obstacle"),
        (
            edited(|g| g.goal.pose.orientation.z = f64::NAN),
            Answer::UNKNOWN,
            "orientation",
        ),
        (
            edited(|g| g.planner_id = "Grid".into()),
            Answer::INVALID_PLANNER,
            "GridBased",
        ),
        (
            edited(|g| g.goal.header.frame_id = "mars".into()),
            Answer::TF_ERROR,
            "does not exist",
        ),
        (
            edited(|g| g.goal.header.frame_id.clear()),
            Answer::TF_ERROR,
            "no frame_id",
        ),
        (from_robot(free), Answer::TF_ERROR, "the robot's pose"),
    ] {
        rig.assert_fails(goal, code, reason);
    }
    Ok(())
}

#[test]
fn a_bad_map_fails_goals_until_a_good_one_comes() -> Result {
    let mut rig = Rig::new(options(), room())?;
    type Damage = fn(&mut OccupancyGrid);
    let damages: [(Damage, &str); 7] = [
        (
            |map| map.data.truncate(9_999),
            "100 x 100 cells but has 9999",
        ),
        (
            |map| (map.info.width, map.info.height) = (u32::MAX, u32::MAX),
            "but has 10000",
        ),
        (|map| *map = grid(0, |_, _| 0), "0 cells"),
        (|map| map.info.resolution = f32::NAN, "resolution"),
        (|map| map.info.resolution = 1e-9, "robot_radius"),
        (|map| map.info.origin.position.x = f64::INFINITY, "origin"),
        (|map| map.header.frame_id.clear(), "frame_id"),
    ];
    for (damage, reason) in damages {
        let mut map = room();
        damage(&mut map);
        rig.ros.publish("map".latched_qos(), map);
        rig.assert_fails(through_the_door(), Answer::UNKNOWN, reason);
    }
    rig.ros.publish("map".latched_qos(), room());
    rig.plan(through_the_door()).map(drop)
}

#[test]
fn a_blocked_goal_moves_to_the_nearest_place_that_can_be_reached_within_the_tolerance() -> Result {
    let mut rig = Rig::new(options(), room_with_door(100))?;
    let behind_the_wall = between((1.0, 1.0), (5.15, 1.05));
    assert_close(
        &points(&rig.plan(behind_the_wall.clone())?).pop().unwrap(),
        &[4.75, 1.05],
    );
    rig.ros
        .set_parameter(&rig.node, "GridBased.tolerance", 0.3)?;
    rig.assert_fails(behind_the_wall, Answer::NO_VALID_PATH, "0.3 m");
    Ok(())
}

#[test]
fn a_robot_that_is_too_near_a_wall_moves_away_on_its_own_side() -> Result {
    let mut rig = Rig::new(options(), room())?;
    let path = points(&rig.plan(between((4.95, 1.05), (8.0, 1.0)))?);
    assert_close(&path[1], &[4.75, 1.05]);
    rig.assert_fails(
        between((5.05, 1.05), (8.0, 1.0)),
        Answer::START_OCCUPIED,
        "obstacle",
    );
    Ok(())
}

#[test]
fn unknown_cells_are_crossed_only_if_that_is_allowed() -> Result {
    let mut rig = Rig::new(options(), room_with_door(-1))?;
    rig.plan(through_the_door())?;
    rig.ros
        .set_parameter(&rig.node, "GridBased.allow_unknown", false)?;
    rig.assert_fails(through_the_door(), Answer::NO_VALID_PATH, "no path leads");
    Ok(())
}

#[test]
fn the_origin_moves_and_turns_the_map() -> Result {
    let mut map = room();
    (map.info.origin.position.x, map.info.origin.orientation) = (20.0, QUARTER_TURN);
    let path = points(&Rig::new(options(), map)?.plan(between((19.0, 2.0), (19.0, 8.0)))?);
    assert!(path
        .iter()
        .all(|[x, y]| (y - 5.05).abs() > 0.1 || *x < 12.0));
    assert!(path.iter().any(|[x, _]| *x < 12.0));
    Ok(())
}

#[test]
fn the_start_and_a_stamped_goal_come_through_the_transform_tree() -> Result {
    let mut rig = Rig::new(options(), room())?;
    let (now, mut turned) = (rig.ros.now(), link("/map", "odom", 3.0, Duration::ZERO));
    turned.transforms[0].transform.rotation = QUARTER_TURN;
    rig.ros.publish("/tf_static".latched_qos(), turned);
    rig.ros
        .publish("/tf", link("odom", "base_link", 1.0, now - ms(1000)));
    rig.ros.publish("/tf", link("odom", "base_link", 2.0, now));
    rig.ros
        .publish("/tf", link("odom", "base_link", f64::NAN, now));

    let mut goal = Goal {
        goal: pose("base_link", (4.0, 1.0)),
        ..Default::default()
    };
    goal.goal.header.stamp = to_stamp(now - ms(500));
    let path = points(&rig.plan(goal)?);
    assert_close(
        &[path[0], path[path.len() - 1]].concat(),
        &[3.0, 2.0, 2.0, 5.5],
    );

    rig.ros.advance(ms(2001));
    rig.assert_fails(from_robot((1.0, 1.0)), Answer::TF_ERROR, "max_pose_age");
    Ok(())
}

#[test]
fn the_newest_word_on_a_frame_holds_when_its_parent_changes_or_its_clock_restarts() -> Result {
    let mut rig = Rig::new(options(), room())?;
    let now = rig.ros.now();
    for (parent, x, time) in [
        ("odom", 1.0, now),
        ("map", 2.0, now + ms(60_000)),
        ("map", 3.0, now),
    ] {
        rig.ros.publish("/tf", link(parent, "base_link", x, time));
    }
    assert_eq!(points(&rig.plan(from_robot((1.0, 1.0)))?)[0], [3.0, 0.0]);
    Ok(())
}

#[test]
fn planners_are_chosen_by_name_and_have_their_own_parameters() -> Result {
    let options = options()
        .parameter(
            "planner_plugins",
            vec!["GridBased".to_owned(), "Dock".to_owned()],
        )
        .parameter("GridBased.plugin", "nav2_navfn_planner::NavfnPlanner")
        .parameter("Dock.plugin", "StraightLine")
        .parameter("Dock.interpolation_resolution", 0.5);
    let mut rig = Rig::new(options, room())?;
    let by = |name: &str, goal| Goal {
        planner_id: name.into(),
        ..goal
    };
    rig.plan(by("GridBased", through_the_door()))?;
    let line = rig.plan(by("Dock", between((1.0, 1.0), (2.0, 1.0))))?;
    assert_eq!(points(&line), [[1.0, 1.0], [1.5, 1.0], [2.0, 1.0]]);
    rig.assert_fails(
        by("Dock", through_the_door()),
        Answer::NO_VALID_PATH,
        "blocked",
    );
    rig.assert_fails(through_the_door(), Answer::INVALID_PLANNER, "Dock");
    Ok(())
}

#[test]
fn an_unknown_plugin_or_a_repeated_name_fails_configure() {
    for (options, reason) in [
        (
            options().parameter("GridBased.plugin", "Smac"),
            "StraightLine",
        ),
        (
            options().parameter("planner_plugins", vec!["A".to_owned(); 2]),
            "repeated",
        ),
    ] {
        let error = Rig::without_map(options).map(drop).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

/// A search that takes many steps, each of which costs the mock virtual time.
fn long_search(options: NodeOptions) -> Result<(Rig, SentGoal<ComputePathToPose>)> {
    let is_occupied = |x, y| x == 290 && y > 0 || x % 4 == 1 && y % 4 == 1;
    let map = grid(300, |x, y| 100 * i8::from(is_occupied(x, y)));
    let mut rig = Rig::new(options.parameter("robot_radius", 0.0), map)?;
    let goal = rig.send(between((0.0, 29.9), (29.9, 29.9)))?;
    Ok((rig, goal))
}

#[test]
fn a_search_ends_in_the_middle_on_cancel_preemption_deactivation_or_its_timeout() -> Result {
    let (rig, goal) = long_search(options())?;
    assert_eq!(goal.wait()?.status(), GoalStatus::Succeeded);
    assert!(rig.ros.elapsed() > ms(100));

    let (mut rig, goal) = long_search(options())?;
    let same = goal.clone();
    rig.ros.schedule(ms(5), move |_| same.cancel());
    assert_eq!(goal.wait()?.status(), GoalStatus::Canceled);
    assert!(rig.ros.elapsed() < ms(10));

    let (mut rig, goal) = long_search(options())?;
    let newer = rig.ros.schedule(ms(5), |ros| {
        ros.send_goal::<ComputePathToPose>(ACTION, between((0.0, 0.0), (1.0, 0.0)))
    });
    assert_eq!(goal.wait()?.status(), GoalStatus::Aborted);
    assert_eq!(newer.wait()?.wait()?.status(), GoalStatus::Succeeded);
    assert!(rig.ros.elapsed() < ms(10));

    let (Rig { mut ros, node }, goal) = long_search(options())?;
    ros.schedule(ms(5), move |ros| {
        ros.request_transition(&node, Transition::Deactivate)
    });
    assert_eq!(goal.wait()?.status(), GoalStatus::Aborted);
    assert!(ros.elapsed() < ms(10));

    let (_rig, goal) = long_search(options().parameter("GridBased.max_planning_time", 0.005))?;
    assert_eq!(goal.wait()?.into_result().error_code, Answer::TIMEOUT);
    Ok(())
}
