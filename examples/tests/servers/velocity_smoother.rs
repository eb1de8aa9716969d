//! At 20 Hz the default limits allow 0.125 m/s and 0.16 rad/s a tick.

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{
        geometry_msgs::msg::{Twist, TwistStamped},
        nav_msgs::msg::Odometry,
        std_msgs::msg::Header,
    },
    time::to_stamp,
    ParameterValue, Recorder,
};
use rclrs_lifecycle_examples::velocity_smoother::VelocitySmoother;

use crate::{assert_close, config, support::ms, times_logged, twist};

fn options() -> NodeOptions {
    NodeOptions::new("velocity_smoother").parameter_file(config("velocity_smoother"))
}

struct Rig {
    ros: MockExecutor,
    node: NodeHandle<VelocitySmoother>,
    output: Recorder<Twist>,
}

impl Rig {
    fn new(options: NodeOptions) -> Result<Self> {
        let mut ros = MockExecutor::new();
        let node = ros.add_node(options)?;
        ros.bring_up(&node)?;
        let output = ros.record("cmd_vel_smoothed");
        Ok(Self { ros, node, output })
    }

    fn command(&mut self, forward: f64, turn: f64) {
        self.ros.publish("cmd_vel", twist(forward, turn));
    }

    fn measure(&mut self, topic: &str, forward: f64) {
        let mut odometry = Odometry::default();
        odometry.header.stamp = to_stamp(self.ros.now());
        odometry.twist.twist = twist(forward, 0.0);
        self.ros.publish(topic, odometry);
    }

    fn set(&mut self, name: &str, value: impl Into<ParameterValue>) -> Result {
        Ok(self.ros.set_parameter(&self.node, name, value)?)
    }

    fn ticks(&mut self, count: u64) -> Vec<Twist> {
        self.ros.advance(ms(50 * count));
        self.output.take()
    }

    fn speeds(&mut self, ticks: u64) -> Vec<f64> {
        self.ticks(ticks)
            .iter()
            .map(|twist| twist.linear.x)
            .collect()
    }
}

#[test]
fn it_is_silent_until_a_command_and_then_ramps_to_the_limit() -> Result {
    let mut rig = Rig::new(options())?;
    assert!(rig.ticks(10).is_empty());
    rig.command(2.0, 0.0);
    assert_eq!(rig.speeds(5), [0.125, 0.25, 0.375, 0.5, 0.5]);
    Ok(())
}

#[test]
fn slowing_and_reversing_use_the_deceleration_limit() -> Result {
    let mut rig = Rig::new(options().parameter("max_decel", vec![-5.0, 0.0, -3.2]))?;
    rig.command(0.5, 0.0);
    rig.ticks(4);
    rig.command(-0.5, 0.0);
    assert_eq!(rig.speeds(4), [0.25, 0.0, -0.125, -0.25]);
    Ok(())
}

#[test]
fn scaling_keeps_the_ratio_of_the_axes() -> Result {
    for (is_scaled, forward) in [(false, 0.125), (true, 0.04)] {
        let mut rig = Rig::new(options().parameter("scale_velocities", is_scaled))?;
        rig.command(0.5, 2.0);
        let first = &rig.ticks(1)[0];
        assert_close(&[first.linear.x, first.angular.z], &[forward, 0.16]);
    }
    Ok(())
}

#[test]
fn the_deadband_hides_small_outputs_but_does_not_hold_up_the_ramp() -> Result {
    let mut rig = Rig::new(options().parameter("deadband_velocity", vec![0.3, 0.0, 0.0]))?;
    rig.command(0.5, 0.0);
    assert_eq!(rig.speeds(4), [0.0, 0.0, 0.375, 0.5]);
    Ok(())
}

#[test]
fn lists_of_six_limit_all_six_axes_and_lists_of_three_stop_the_others() -> Result {
    let six = [
        ("max_velocity", 1.0),
        ("min_velocity", -1.0),
        ("max_accel", 2.0),
        ("max_decel", -2.0),
        ("deadband_velocity", 0.0),
    ];
    let six = six
        .iter()
        .fold(options(), |all, &(name, v)| all.parameter(name, vec![v; 6]));
    for (options, expected) in [(six, [0.1, -0.1]), (options(), [0.0, 0.0])] {
        let mut rig = Rig::new(options)?;
        let mut command = Twist::default();
        (command.linear.z, command.angular.x) = (5.0, -5.0);
        rig.ros.publish("cmd_vel", command);
        let first = &rig.ticks(1)[0];
        assert_eq!([first.linear.z, first.angular.x], expected);
    }
    Ok(())
}

#[test]
fn after_the_timeout_it_ramps_to_zero_and_falls_silent() -> Result {
    let mut rig = Rig::new(options())?;
    rig.command(0.5, 0.0);
    assert_eq!(rig.speeds(20)[19], 0.5);
    assert_eq!(rig.speeds(20), [0.375, 0.25, 0.125, 0.0]);
    Ok(())
}

#[test]
fn commands_that_are_not_finite_are_ignored_and_do_not_put_off_the_timeout() -> Result {
    let mut rig = Rig::new(options())?;
    rig.command(0.25, 0.0);
    rig.ticks(19);
    rig.command(f64::NAN, 0.0);
    rig.command(0.5, f64::INFINITY);
    assert_eq!(rig.speeds(10), [0.25, 0.125, 0.0]);
    assert_eq!(times_logged(&rig.ros, "not finite"), 1);
    Ok(())
}

#[test]
fn leaving_active_on_the_move_ends_with_a_stop() -> Result {
    for way_out in [
        Some(Transition::Deactivate),
        Some(Transition::Shutdown),
        None,
    ] {
        let mut rig = Rig::new(options())?;
        rig.command(0.5, 1.0);
        rig.ticks(5);
        match way_out {
            Some(transition) => rig.ros.request_transition(&rig.node, transition)?,
            None => rig.node.raise_fault(anyhow!("a test")),
        }
        assert_eq!(rig.ticks(10), [Twist::default()]);
    }
    Ok(())
}

#[test]
fn no_command_or_speed_is_carried_over_a_pause() -> Result {
    let mut rig = Rig::new(options())?;
    rig.command(0.5, 0.0);
    rig.ticks(5);
    rig.ros
        .request_transition(&rig.node, Transition::Deactivate)?;
    rig.command(0.5, 0.0);
    rig.ros.bring_up(&rig.node)?;
    assert_eq!(rig.speeds(5), [0.0]);
    rig.command(0.5, 0.0);
    assert_eq!(rig.speeds(1), [0.125]);
    Ok(())
}

#[test]
fn a_closed_loop_steps_from_the_mean_of_recent_odometry() -> Result {
    let mut rig = Rig::new(options().parameter("feedback", "CLOSED_LOOP"))?;
    rig.command(0.5, 0.0);
    assert_eq!(rig.speeds(2), [0.125, 0.125]);
    let mut speeds = Vec::new();
    for measured in [0.1, 0.2, 0.3, f64::NAN, 0.1] {
        rig.measure("odom", measured);
        speeds.extend(rig.speeds(1));
    }
    assert_close(&speeds, &[0.225, 0.275, 0.325, 0.325, 0.325]);
    Ok(())
}

#[test]
fn a_closed_loop_stops_the_robot_while_its_odometry_is_lost() -> Result {
    let options = options().parameter("feedback", "CLOSED_LOOP");
    let mut rig = Rig::new(options.parameter("velocity_timeout", 60.0))?;
    rig.command(0.5, 0.0);
    rig.measure("odom", 0.5);
    assert_eq!(rig.speeds(20), [0.5; 20]);
    assert_eq!(rig.speeds(5), [0.375, 0.25, 0.125, 0.0, 0.0]);
    assert_eq!(times_logged(&rig.ros, "no odometry"), 1);
    rig.measure("odom", 0.0);
    assert_eq!(rig.speeds(1), [0.125]);
    Ok(())
}

#[test]
fn changes_take_effect_at_once_and_outlast_a_pause() -> Result {
    let mut rig = Rig::new(options())?;
    rig.set("max_velocity", vec![1.0, 0.0, 2.5])?;
    rig.set("smoothing_frequency", 10.0)?;
    rig.command(2.0, 0.0);
    assert_eq!(rig.speeds(10), [0.25, 0.5, 0.75, 1.0, 1.0]);

    rig.set("feedback", "CLOSED_LOOP")?;
    rig.set("odom_topic", "wheels/odom")?;
    rig.ros
        .request_transition(&rig.node, Transition::Deactivate)?;
    rig.ros.bring_up(&rig.node)?;
    rig.measure("wheels/odom", 0.5);
    rig.command(2.0, 0.0);
    assert_eq!(rig.speeds(2), [0.0, 0.75]);
    Ok(())
}

#[test]
fn bad_values_fail_configure_and_are_refused_later() -> Result {
    let bad: [(&str, ParameterValue); 8] = [
        ("max_velocity", vec![-0.5, 0.0, 2.5].into()),
        ("min_velocity", vec![-0.5, 0.0].into()),
        ("max_accel", vec![f64::NAN, 0.0, 3.2].into()),
        ("max_decel", vec![2.5, 0.0, -3.2].into()),
        ("max_decel", vec![0.0, 0.0, -3.2].into()),
        ("smoothing_frequency", 0.0.into()),
        ("feedback", "CLOSED".into()),
        ("odom_topic", "not a topic".into()),
    ];
    let mut rig = Rig::new(options().parameter("feedback", "CLOSED_LOOP"))?;
    for (name, value) in bad {
        let failure = Rig::new(options().parameter(name, value.clone())).map(drop);
        for error in [failure.unwrap_err(), rig.set(name, value).unwrap_err()] {
            assert!(error.to_string().contains(name), "{error}");
        }
    }
    rig.command(2.0, 0.0);
    assert_eq!(rig.speeds(1), [0.125]);
    Ok(())
}

#[test]
fn a_stamped_command_keeps_its_header_and_ages_from_its_stamp() -> Result {
    let mut ros = MockExecutor::new();
    let node =
        ros.add_node::<VelocitySmoother>(options().parameter("enable_stamped_cmd_vel", true))?;
    let output = ros.record::<TwistStamped>("cmd_vel_smoothed");
    ros.bring_up(&node)?;
    let send = |ros: &mut MockExecutor, made| {
        let header = Header {
            stamp: to_stamp(made),
            frame_id: "base_link".into(),
        };
        ros.publish(
            "cmd_vel",
            TwistStamped {
                header: header.clone(),
                twist: twist(0.1, 0.0),
            },
        );
        ros.advance(ms(2000));
        (header, output.take())
    };

    let now = ros.now();
    let (header, sent) = send(&mut ros, now - ms(900));
    assert_eq!((sent.len(), &sent[1].header), (3, &header));
    assert_eq!(
        (&sent[2].twist, &*sent[2].header.frame_id),
        (&Twist::default(), "base_link")
    );
    assert!(send(&mut ros, now).1.is_empty(), "it is too old to obey");
    assert_eq!(send(&mut ros, now + ms(3_600_000)).1.len(), 21);

    ros.set_parameter(&node, "stamp_smoothed_velocity_with_smoothing_time", true)?;
    let now = ros.now();
    assert_eq!(
        send(&mut ros, now).1[1].header.stamp,
        to_stamp(now + ms(100))
    );
    Ok(())
}
