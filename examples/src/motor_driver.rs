//! Drives two wheels from `cmd_vel`, and publishes their odometry.
//!
//! A lifecycle state is not a safety function. This driver cuts torque on every way out that it lives to
//! see, but a stuck or killed process sends nothing: the controller needs a command timeout of its own,
//! and the robot an emergency stop that no software is part of.

mod device;
mod kinematics;
mod odometry;
mod simulation;

use std::time::Duration;

use rclrs_lifecycle::{
    parameter_struct, prelude::*, ros_env::geometry_msgs::msg::TwistStamped, Error,
};

pub use self::{
    device::{Device, DeviceError, Reading, Wheels},
    simulation::SimulatedDevice,
};
use self::{
    kinematics::{Chassis, Motion, Pose},
    odometry::OdometryPublisher,
};
use crate::{
    twist::{finite, made_at, TwistType},
    COMPLAINT_PERIOD,
};

parameter_struct! {
    struct Timing {
        /// How long the wheels keep turning without a valid command, in seconds.
        #[parameter(positive, read_only)]
        command_timeout: Duration = Duration::from_millis(500),
        /// How often the device is written and read, and odometry is published, in Hz.
        #[parameter(range(2.0..=1000.0), read_only)]
        update_frequency: f64 = 50.0,
    }
}

/// Connected while configured, and with torque while Active.
pub struct MotorDriver<D> {
    device: D,
    chassis: Parameter<Chassis>,
    command_timeout: Duration,
    target: Wheels,
    /// At the last reading.
    angles: Wheels,
    odometry: OdometryPublisher,
}

impl<D: Device> LifecycleNode for MotorDriver<D> {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let timing = ctx.declare_parameters::<Timing>("")?.get();
        let chassis = ctx.declare_parameters("")?;
        let odometry = OdometryPublisher::new(ctx)?;
        let period = Duration::from_secs_f64(timing.update_frequency.recip());
        ctx.create_timer(period.steady(), Self::update)?;
        TwistType::declare(ctx)?.watch(
            ctx,
            "cmd_vel",
            timing.command_timeout,
            Self::on_command,
            Self::on_freshness,
        )?;

        let clock = ctx.clock().clone();
        let mut device = D::connect(ctx.resource()?, &clock).map_err(escalate)?;
        // A driver that was killed, or that lost its connection, may have left it on.
        device.set_torque(false).map_err(escalate)?;
        Ok(Self {
            angles: read(&mut device).map_err(escalate)?.angles,
            device,
            chassis,
            command_timeout: timing.command_timeout,
            target: Wheels::STILL,
            odometry,
        })
    }

    fn on_activate(&mut self, _: &mut Context<Self>) -> Result {
        self.drive(Wheels::STILL).map_err(escalate)?;
        self.device.set_torque(true).map_err(escalate)
    }

    /// The library calls this on every way out of Active, and after an activation that failed.
    fn on_deactivate(&mut self, ctx: &mut Context<Self>) -> Result {
        let stopped = self.drive(Wheels::STILL);
        self.device.set_torque(false).and(stopped)?;
        self.report(ctx)
    }

    fn on_error(
        node: Option<&mut Self>,
        ctx: &mut Context<Self>,
        cause: &Cause,
    ) -> Result<Recovery> {
        // Once more, because on_deactivate may be what failed.
        let cut = node.and_then(|node| node.device.set_torque(false).err());
        if let Some(error) = &cut {
            ctx.logger()
                .error(format_args!("the motors may still have torque: {error}"));
        }
        Ok(match (cause.error.downcast_ref(), cut) {
            (Some(DeviceError::Permanent(_)), _) | (_, Some(DeviceError::Permanent(_))) => {
                Recovery::Finalized
            }
            _ => Recovery::Unconfigured,
        })
    }
}

impl<D: Device> MotorDriver<D> {
    /// The options to run the driver with. They hold what outlives cleanup: the port, and the pose, so
    /// that odometry does not jump when the driver recovers.
    pub fn options(name: &str, port: D::Port) -> NodeOptions {
        NodeOptions::new(name)
            .resource(port)
            .resource(Pose::default())
    }

    fn on_command(&mut self, ctx: &mut Context<Self>, command: TwistStamped) -> Result<Verdict> {
        match self.wheel_speeds(&command, ctx.now()) {
            Ok(speeds) => {
                self.drive(speeds)?;
                Ok(Verdict::Accepted)
            }
            Err(reason) => {
                self.drive(Wheels::STILL)?;
                ctx.logger()
                    .throttled(COMPLAINT_PERIOD)
                    .warn(format_args!("stopping: {reason}"));
                Ok(Verdict::Rejected)
            }
        }
    }

    fn wheel_speeds(&self, command: &TwistStamped, now: Duration) -> Result<Wheels> {
        let age = now - made_at(&command.header, now);
        ensure!(
            age <= self.command_timeout,
            "a command came {age:.2?} after its stamp"
        );
        let [forward, .., turn] = finite(&command.twist).context("a command is not finite")?;
        let speeds = self.chassis.get().wheel_speeds(Motion { forward, turn });
        ensure!(speeds.is_finite(), "a command is too large");
        Ok(speeds)
    }

    fn on_freshness(&mut self, ctx: &mut Context<Self>, freshness: Freshness) -> Result {
        if freshness == Freshness::Stale && self.target != Wheels::STILL {
            self.drive(Wheels::STILL)?;
            ctx.logger().warn(format_args!(
                "stopping: no command for {:?}",
                self.command_timeout
            ));
        }
        Ok(())
    }

    fn drive(&mut self, speeds: Wheels) -> Result<(), DeviceError> {
        self.target = speeds;
        self.device.drive(speeds)
    }

    fn update(&mut self, ctx: &mut Context<Self>) -> Result {
        self.device.drive(self.target)?;
        self.report(ctx)
    }

    fn report(&mut self, ctx: &mut Context<Self>) -> Result {
        let (Reading { angles, speeds }, chassis) = (read(&mut self.device)?, self.chassis.get());
        let before = std::mem::replace(&mut self.angles, angles);
        let stamp = ctx.stamp();
        let pose = ctx.resource::<Pose>()?;
        pose.advance(chassis.motion(Wheels {
            left: angles.left - before.left,
            right: angles.right - before.right,
        }));
        self.odometry.publish(stamp, *pose, chassis.motion(speeds))
    }
}

/// One NaN would spoil the pose for good.
fn read(device: &mut impl Device) -> Result<Reading, DeviceError> {
    let reading = device.read()?;
    match reading.angles.is_finite() && reading.speeds.is_finite() {
        true => Ok(reading),
        false => Err(DeviceError::Passing(format!(
            "the encoders say {reading:?}"
        ))),
    }
}

/// On the way up, a plain error only fails the transition. A permanent one has to reach `on_error`.
fn escalate(error: DeviceError) -> Error {
    match error {
        DeviceError::Passing(_) => error.into(),
        DeviceError::Permanent(_) => Error::from(error).context(Fault),
    }
}
