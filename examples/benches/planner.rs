//! Times `planner_server` from corner to corner of maps of 4000 x 4000 cells, on the mock executor.

use std::time::Instant;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{
        nav2_msgs::action::{ComputePathToPose, ComputePathToPose_Goal},
        nav_msgs::msg::OccupancyGrid,
    },
};
use rclrs_lifecycle_examples::planner_server::PlannerServer;

const SIDE: u32 = 4000;

fn main() -> Result {
    fastrand::seed(1);
    let wall =
        |along: u32, across: u32| across % 100 == 50 && (along + across / 100 * 37) % 100 > 20;
    let is_speck = || fastrand::f64() < 0.001;
    time("empty", |_, _| false)?;
    time("1600 rooms", |x, y| wall(x, y) || wall(y, x))?;
    time("racks", |x, y| x % 60 > 40 && y % 400 > 50)?;
    time("specks", |_, _| is_speck())?;
    time("specks and a wall", |x, y| {
        is_speck() || x == 3900 && y > 100
    })
}

fn time(name: &str, is_occupied: impl Fn(u32, u32) -> bool) -> Result {
    let mut map = OccupancyGrid::default();
    map.header.frame_id = "map".into();
    (map.info.width, map.info.height, map.info.resolution) = (SIDE, SIDE, 0.05);
    map.data = (0..SIDE * SIDE)
        .map(|i| 100 * i8::from(is_occupied(i % SIDE, i / SIDE)))
        .collect();
    let mut goal = ComputePathToPose_Goal {
        use_start: true,
        ..Default::default()
    };
    for (end, at) in [(&mut goal.start, 0.5), (&mut goal.goal, 199.5)] {
        end.header = map.header.clone();
        (end.pose.position.x, end.pose.position.y) = (at, at);
    }

    let mut ros = MockExecutor::new();
    let options = NodeOptions::new("planner_server").parameter("robot_radius", 0.2);
    let node = ros.add_node::<PlannerServer>(options)?;
    ros.bring_up(&node)?;
    ros.publish("map".latched_qos(), map);
    let mut times = Vec::new();
    for _ in 0..6 {
        let began = Instant::now();
        let sent = ros.send_goal::<ComputePathToPose>("compute_path_to_pose", goal.clone())?;
        let outcome = sent.wait()?;
        times.push(began.elapsed());
        ensure!(
            matches!(outcome, GoalOutcome::Succeeded(_)),
            "{name}: {outcome:?}"
        );
    }
    times[1..].sort();
    println!(
        "{name}: first goal {:.1?}, median of the next five {:.1?}",
        times[0], times[3]
    );
    Ok(())
}
