//! With wheels of 5 cm that are 30 cm apart, 0.5 m/s is 10 rad/s.

use std::{
    f64::consts::PI,
    sync::{Arc, Mutex, MutexGuard},
};

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{
        geometry_msgs::msg::TwistStamped, nav_msgs::msg::Odometry, tf2_msgs::msg::TFMessage,
    },
    time::to_stamp,
    Clock, Recorder,
};
use rclrs_lifecycle_examples::motor_driver::{
    Device, DeviceError, MotorDriver, Reading, SimulatedDevice, Wheels,
};

use crate::{assert_close, config, support::ms, twist};

/// What the test sees of the hardware, and does to it.
#[derive(Default)]
struct Bench {
    is_connected: bool,
    has_torque: bool,
    speeds: Wheels,
    /// The method that fails, and how. `None` is a panic.
    defect: Option<(&'static str, Option<DeviceError>)>,
    reads_nan: bool,
}

struct Spy(SimulatedDevice, Arc<Mutex<Bench>>);

fn attempt<'a>(
    bench: &'a Mutex<Bench>,
    method: &str,
) -> Result<MutexGuard<'a, Bench>, DeviceError> {
    let defect = bench.lock().unwrap().defect.clone();
    match defect.filter(|(name, _)| *name == method) {
        Some((_, error)) => Err(error.expect("a bug in the device's code")),
        None => Ok(bench.lock().unwrap()),
    }
}

impl Device for Spy {
    type Port = Arc<Mutex<Bench>>;

    fn connect(port: &mut Self::Port, clock: &Clock) -> Result<Self, DeviceError> {
        attempt(port, "connect")?.is_connected = true;
        Ok(Self(
            SimulatedDevice::connect(&mut (), clock)?,
            port.clone(),
        ))
    }

    fn set_torque(&mut self, is_on: bool) -> Result<(), DeviceError> {
        attempt(&self.1, "set_torque")?.has_torque = is_on;
        self.0.set_torque(is_on)
    }

    fn drive(&mut self, speeds: Wheels) -> Result<(), DeviceError> {
        attempt(&self.1, "drive")?.speeds = speeds;
        self.0.drive(speeds)
    }

    fn read(&mut self) -> Result<Reading, DeviceError> {
        let mut reading = self.0.read()?;
        if attempt(&self.1, "read")?.reads_nan {
            reading.angles.left = f64::NAN;
        }
        Ok(reading)
    }
}

impl Drop for Spy {
    fn drop(&mut self) {
        self.1.lock().unwrap().is_connected = false;
    }
}

struct Rig {
    ros: MockExecutor,
    node: NodeHandle<MotorDriver<Spy>>,
    bench: Arc<Mutex<Bench>>,
    odometry: Recorder<Odometry>,
}

impl Rig {
    fn new() -> Result<Self> {
        let (mut ros, bench) = (MockExecutor::new(), Arc::<Mutex<Bench>>::default());
        let options = MotorDriver::<Spy>::options("motor_driver", bench.clone());
        let node = ros.add_node(options.parameter_file(config("motor_driver")))?;
        let odometry = ros.record("odom");
        Ok(Self {
            ros,
            node,
            bench,
            odometry,
        })
    }

    fn moving() -> Result<Self> {
        let mut rig = Self::new()?;
        rig.ros.bring_up(&rig.node)?;
        rig.drive(0.5, 0.0, 200);
        assert_close(&rig.speeds(), &[10.0, 10.0]);
        Ok(rig)
    }

    fn bench(&self) -> MutexGuard<'_, Bench> {
        self.bench.lock().unwrap()
    }

    fn speeds(&self) -> [f64; 2] {
        let Wheels { left, right } = self.bench().speeds;
        [left, right]
    }

    /// Whether it is connected, and whether it has torque.
    fn power(&self) -> (bool, bool) {
        let bench = self.bench();
        (bench.is_connected, bench.has_torque)
    }

    fn request(&mut self, transition: Transition) -> Result {
        Ok(self.ros.request_transition(&self.node, transition)?)
    }

    fn drive(&mut self, forward: f64, turn: f64, milliseconds: u64) {
        for _ in 0..milliseconds / 100 {
            self.ros.publish("cmd_vel", twist(forward, turn));
            self.ros.advance(ms(100));
        }
    }
}

fn passing() -> Option<DeviceError> {
    Some(DeviceError::Passing("a loose cable".into()))
}

fn permanent() -> Option<DeviceError> {
    Some(DeviceError::Permanent("a burnt winding".into()))
}

#[test]
fn it_is_connected_while_configured_and_has_torque_only_while_active() -> Result {
    let mut rig = Rig::new()?;
    // As a driver that was killed would leave it.
    rig.bench().has_torque = true;
    for (transition, power) in [
        (Transition::Configure, (true, false)),
        (Transition::Activate, (true, true)),
        (Transition::Deactivate, (true, false)),
        (Transition::Cleanup, (false, false)),
    ] {
        rig.request(transition)?;
        assert_eq!(rig.power(), power, "after {transition}");
    }
    Ok(())
}

#[test]
fn odometry_and_the_transform_follow_an_arc() -> Result {
    let mut rig = Rig::new()?;
    let transforms = rig.ros.record::<TFMessage>("/tf");
    rig.ros.bring_up(&rig.node)?;
    rig.drive(PI / 8.0, PI / 4.0, 2000);

    let odometry = rig.odometry.take_last()?;
    let (pose, twist) = (&odometry.pose.pose, &odometry.twist.twist);
    assert_close(
        &[pose.position.x, pose.position.y, pose.orientation.z],
        &[0.5, 0.5, 0.5_f64.sqrt()],
    );
    assert_close(&[twist.linear.x, twist.angular.z], &[PI / 8.0, PI / 4.0]);
    assert_eq!(
        (&*odometry.header.frame_id, &*odometry.child_frame_id),
        ("odom", "base_link")
    );
    let link = &transforms.take_last()?.transforms[0];
    assert_eq!(
        (&link.header, &link.transform.rotation),
        (&odometry.header, &pose.orientation)
    );
    assert_eq!(link.transform.translation.y, pose.position.y);
    Ok(())
}

#[test]
fn a_command_that_is_too_fast_is_slowed_and_keeps_its_curve() -> Result {
    let mut rig = Rig::moving()?;
    rig.drive(3.0, 20.0 / 3.0, 100);
    assert_close(&rig.speeds(), &[10.0, 20.0]);
    Ok(())
}

#[test]
fn it_stops_at_the_timeout_and_no_sooner_and_obeys_the_next_command() -> Result {
    let mut rig = Rig::moving()?;
    rig.ros.advance(ms(399));
    assert_close(&rig.speeds(), &[10.0, 10.0]);
    rig.ros.advance(ms(1));
    assert_eq!(rig.speeds(), [0.0, 0.0]);
    rig.drive(-0.5, 0.0, 100);
    assert_close(&rig.speeds(), &[-10.0, -10.0]);
    Ok(())
}

#[test]
fn an_invalid_command_stops_it_at_once() -> Result {
    for (forward, turn) in [(f64::NAN, 0.0), (0.1, f64::INFINITY), (f64::MAX, 0.0)] {
        let mut rig = Rig::moving()?;
        rig.ros.publish("cmd_vel", twist(forward, turn));
        assert_eq!(rig.speeds(), [0.0, 0.0]);
        rig.ros.advance(ms(100));
        assert_eq!(
            (rig.speeds(), rig.node.state()),
            ([0.0, 0.0], State::Active)
        );
    }
    Ok(())
}

#[test]
fn a_stamped_command_that_arrives_too_late_stops_it() -> Result {
    let mut rig = Rig::new()?;
    rig.ros
        .set_parameter(&rig.node, "enable_stamped_cmd_vel", true)?;
    rig.ros.bring_up(&rig.node)?;
    for (age, speed) in [(400, 10.0), (600, 0.0)] {
        let mut command = TwistStamped {
            twist: twist(0.5, 0.0),
            ..Default::default()
        };
        command.header.stamp = to_stamp(rig.ros.now() - ms(age));
        rig.ros.publish("cmd_vel", command);
        assert_close(&rig.speeds(), &[speed; 2]);
    }
    Ok(())
}

#[test]
fn no_command_is_carried_over_a_pause() -> Result {
    let mut rig = Rig::moving()?;
    rig.request(Transition::Deactivate)?;
    assert_eq!(rig.odometry.take_last()?.twist.twist, twist(0.0, 0.0));
    rig.ros.publish("cmd_vel", twist(0.5, 0.0));
    rig.request(Transition::Activate)?;
    rig.ros.advance(ms(100));
    assert_eq!(rig.speeds(), [0.0, 0.0]);
    Ok(())
}

#[test]
fn shutdown_and_the_end_of_the_program_cut_torque() -> Result {
    let mut rig = Rig::moving()?;
    rig.request(Transition::Shutdown)?;
    assert_eq!((rig.power(), rig.speeds()), ((false, false), [0.0, 0.0]));

    let bench = Rig::moving()?.bench.clone();
    assert!(!bench.lock().unwrap().has_torque);
    Ok(())
}

#[test]
fn every_fault_cuts_torque_and_only_a_permanent_one_finalizes() -> Result {
    for method in ["read", "drive"] {
        for (error, state) in [
            (passing(), State::Unconfigured),
            (permanent(), State::Finalized),
        ] {
            let mut rig = Rig::moving()?;
            rig.bench().defect = Some((method, error.clone()));
            rig.ros.advance(ms(20));
            assert_eq!((rig.node.state(), rig.power()), (state, (false, false)));
            assert!(format!("{:?}", rig.node.status()).contains(&error.unwrap().to_string()));
        }
        let mut rig = Rig::moving()?;
        rig.bench().defect = Some((method, None));
        rig.ros.advance(ms(20));
        assert_eq!(
            (rig.node.state(), rig.power()),
            (State::Unconfigured, (false, false))
        );
    }
    Ok(())
}

#[test]
fn a_fault_on_the_way_up_can_be_retried_unless_it_is_permanent() -> Result {
    for (method, from) in [
        ("connect", State::Unconfigured),
        ("read", State::Unconfigured),
        ("set_torque", State::Inactive),
    ] {
        for error in [passing(), permanent()] {
            let mut rig = Rig::new()?;
            if from == State::Inactive {
                rig.request(Transition::Configure)?;
            }
            rig.bench().defect = Some((method, error.clone()));
            assert!(rig.ros.bring_up(&rig.node).is_err());
            assert_eq!(rig.power(), (false, false));
            assert_eq!(rig.node.state() == State::Finalized, error == permanent());
            rig.bench().defect = None;
            assert_eq!(rig.ros.bring_up(&rig.node).is_ok(), error == passing());
        }
    }
    Ok(())
}

#[test]
fn a_deactivation_that_cannot_cut_torque_fails_and_the_next_configure_cuts_it() -> Result {
    let mut rig = Rig::moving()?;
    rig.bench().defect = Some(("set_torque", passing()));
    assert!(rig.request(Transition::Deactivate).is_err());
    assert_eq!(
        (rig.node.state(), rig.speeds()),
        (State::Unconfigured, [0.0, 0.0])
    );
    rig.bench().defect = None;
    rig.request(Transition::Configure)?;
    assert_eq!(rig.power(), (true, false));
    Ok(())
}

#[test]
fn odometry_goes_on_from_where_it_was_after_a_bad_reading() -> Result {
    let mut rig = Rig::moving()?;
    rig.bench().reads_nan = true;
    rig.ros.advance(ms(20));
    assert_eq!(rig.node.state(), State::Unconfigured);
    rig.bench().reads_nan = false;
    rig.ros.bring_up(&rig.node)?;
    rig.drive(0.5, 0.0, 200);
    assert_close(&[rig.odometry.take_last()?.pose.pose.position.x], &[0.2]);
    Ok(())
}
