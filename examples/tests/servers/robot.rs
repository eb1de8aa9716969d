//! The three servers, wired as in the launch file.

use std::time::Duration;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{nav2_msgs::action::ComputePathToPose, nav_msgs::msg::Odometry},
};
use rclrs_lifecycle_examples::{
    motor_driver::{MotorDriver, SimulatedDevice},
    planner_server::PlannerServer,
    velocity_smoother::VelocitySmoother,
};

use crate::{
    assert_close, config,
    planner_server::{from_robot, link, points, room},
    support::ms,
    twist,
};

#[test]
fn the_robot_drives_stops_with_its_smoother_and_plans_from_where_it_stands() -> Result {
    type Driver = MotorDriver<SimulatedDevice>;
    let mut ros = MockExecutor::new();
    let driver = Driver::options("motor_driver", ()).remap("cmd_vel", "cmd_vel_smoothed");
    let driver = ros.add_node::<Driver>(driver.parameter_file(config("motor_driver")))?;
    let smoother = NodeOptions::new("velocity_smoother").remap("cmd_vel", "cmd_vel_nav");
    let smoother =
        ros.add_node::<VelocitySmoother>(smoother.parameter_file(config("velocity_smoother")))?;
    let planner = NodeOptions::new("planner_server").parameter_file(config("planner_server"));
    let planner = ros.add_node::<PlannerServer>(planner)?;
    let odometry = ros.record::<Odometry>("odom");
    ros.publish("map".latched_qos(), room());
    ros.publish(
        "/tf_static".latched_qos(),
        link("map", "odom", 1.0, Duration::ZERO),
    );
    ros.bring_up(&driver)?;
    ros.bring_up(&smoother)?;
    ros.bring_up(&planner)?;

    for _ in 0..20 {
        ros.publish("cmd_vel_nav", twist(2.0, 0.0));
        ros.advance(ms(100));
    }
    assert_close(&[odometry.take_last()?.twist.twist.linear.x], &[0.5]);
    ros.request_transition(&smoother, Transition::Deactivate)?;
    ros.advance(ms(20));
    let stopped = odometry.take_last()?;
    assert_close(
        &[stopped.twist.twist.linear.x, stopped.pose.pose.position.x],
        &[0.0, 0.9375],
    );

    let goal =
        ros.send_goal::<ComputePathToPose>("compute_path_to_pose", from_robot((8.0, 1.0)))?;
    assert_close(&points(&goal.wait()?.into_result().path)[0], &[1.9375, 0.0]);
    let warnings = ros
        .logs()
        .into_iter()
        .filter(|line| line.level >= rclrs_lifecycle::LogLevel::Warn);
    assert_eq!(warnings.collect::<Vec<_>>(), []);
    Ok(())
}
