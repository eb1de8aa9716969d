//! Limits the velocity and the acceleration of `cmd_vel`, and publishes it on `cmd_vel_smoothed`.

mod average;
mod feedback;
mod limits;

use std::time::Duration;

use rclrs_lifecycle::{
    parameter_struct,
    prelude::*,
    ros_env::{geometry_msgs::msg::TwistStamped, std_msgs::msg::Header},
    Timer,
};

use self::{feedback::Feedback, limits::Limits};
use crate::{
    twist::{finite, made_at, TwistPublisher, TwistType, Velocity, STOP},
    COMPLAINT_PERIOD,
};

parameter_struct! {
    struct Settings {
        /// How long a command holds before the output ramps to zero, in seconds.
        velocity_timeout: Duration = Duration::from_secs(1),
        /// Whether an output is stamped with its own time, and not with its command's.
        stamp_smoothed_velocity_with_smoothing_time: bool = false,
        /// Whether the node's thread runs under SCHED_FIFO.
        #[parameter(read_only)]
        use_realtime_priority: bool = false,
    }
}

struct Command {
    header: Header,
    velocity: Velocity,
    made_at: Duration,
}

/// Has the topics, parameters and outputs of Nav2's `velocity_smoother`.
pub struct VelocitySmoother {
    limits: Parameter<Limits>,
    settings: Parameter<Settings>,
    feedback: Feedback,
    timer: Timer,
    period: Duration,
    output: TwistPublisher,
    /// What is being followed. Without one the smoother is silent.
    command: Option<Command>,
    /// The last output, before the deadband.
    last: Velocity,
}

impl LifecycleNode for VelocitySmoother {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let limits = ctx.declare_parameters::<Limits>("")?;
        let settings = ctx.declare_parameters::<Settings>("")?;
        ctx.on_parameter_change(&limits, Self::on_new_limits)?;
        let twists = TwistType::declare(ctx)?;
        twists.subscribe(ctx, "cmd_vel", Self::on_command)?;
        if settings.get().use_realtime_priority {
            raise_priority().context("use_realtime_priority needs an rtprio limit of 49")?;
        }
        let period = limits.get().period();
        Ok(Self {
            feedback: Feedback::new(ctx)?,
            timer: ctx.create_timer(period, Self::tick)?,
            period,
            output: twists.advertise(ctx, "cmd_vel_smoothed")?,
            limits,
            settings,
            command: None,
            last: STOP,
        })
    }

    fn on_activate(&mut self, ctx: &mut Context<Self>) -> Result {
        self.feedback.listen(ctx)
    }

    fn on_deactivate(&mut self, ctx: &mut Context<Self>) -> Result {
        self.last = STOP;
        self.feedback.stop_listening(ctx);
        // An idle smoother stays silent: its stop could override whoever else is driving.
        match self.command.take() {
            Some(Command { header, .. }) => self.output.publish(
                &Header {
                    stamp: ctx.stamp(),
                    ..header
                },
                STOP,
            ),
            None => Ok(()),
        }
    }
}

impl VelocitySmoother {
    fn on_new_limits(&mut self, ctx: &mut Context<Self>) -> Result {
        // A reset counts the period from now, so limits that change often would starve the timer.
        let period = self.limits.get().period();
        if std::mem::replace(&mut self.period, period) != period {
            ctx.reset_timer(self.timer, period)?;
        }
        Ok(())
    }

    fn on_command(&mut self, ctx: &mut Context<Self>, command: TwistStamped) -> Result {
        match finite(&command.twist) {
            Some(velocity) => {
                let made_at = made_at(&command.header, ctx.now());
                self.command = Some(Command {
                    header: command.header,
                    velocity,
                    made_at,
                });
            }
            None => ctx
                .logger()
                .throttled(COMPLAINT_PERIOD)
                .warn("ignoring a command that is not finite"),
        }
        Ok(())
    }

    fn tick(&mut self, ctx: &mut Context<Self>) -> Result {
        let Some(command) = &mut self.command else {
            return Ok(());
        };
        let (limits, settings, now) = (self.limits.get(), self.settings.get(), ctx.now());
        // After the clock has jumped back, a command's age is unknown.
        let is_stale = now
            .checked_sub(command.made_at)
            .is_none_or(|age| age > settings.velocity_timeout);
        if is_stale && self.last == STOP {
            self.command = None;
            return Ok(());
        }
        command.velocity = if is_stale {
            STOP
        } else {
            limits.clamp(command.velocity)
        };
        if is_stale || settings.stamp_smoothed_velocity_with_smoothing_time {
            command.header.stamp = ctx.stamp();
        }

        self.last = match self.feedback.velocity(self.last, now) {
            Some(current) => limits.step(current, command.velocity),
            None => {
                ctx.logger()
                    .throttled(COMPLAINT_PERIOD)
                    .warn("stopping: no odometry within odom_timeout");
                limits.step(self.last, STOP)
            }
        };
        self.output
            .publish(&command.header, limits.apply_deadband(self.last))
    }
}

/// Gives this thread the policy and the priority that Nav2 uses.
fn raise_priority() -> std::io::Result<()> {
    let priority = libc::sched_param { sched_priority: 49 };
    // SAFETY: the call only reads `priority`, which outlives it.
    match unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &priority) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}
