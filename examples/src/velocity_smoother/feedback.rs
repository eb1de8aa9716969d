//! Where the smoother learns the robot's present velocity.

use std::time::Duration;

use rclrs_lifecycle::{
    parameter_enum, parameter_struct, prelude::*, ros_env::nav_msgs::msg::Odometry,
    time::from_stamp, Subscription, TopicName,
};

use super::{average::MovingAverage, VelocitySmoother};
use crate::{
    twist::{finite, Velocity},
    COMPLAINT_PERIOD,
};

parameter_enum! {
    enum Mode {
        OpenLoop = "OPEN_LOOP",
        ClosedLoop = "CLOSED_LOOP",
    }
}

parameter_struct! {
    struct Settings {
        /// Whether each step starts from the last output or from odometry.
        feedback: Mode = Mode::OpenLoop,
        /// The odometry of a closed loop.
        odom_topic: TopicName = "odom",
        /// The time over which odometry is averaged, in seconds.
        odom_duration: Duration = Duration::from_millis(100),
        /// How long odometry may pause before a closed loop ramps to zero, in seconds.
        #[parameter(positive)]
        odom_timeout: Duration = Duration::from_secs(1),
    }
}

pub struct Feedback {
    settings: Parameter<Settings>,
    /// `None` in an open loop.
    closed_loop: Option<ClosedLoop>,
}

struct ClosedLoop {
    topic: TopicName,
    subscription: Subscription,
    average: MovingAverage,
    heard_at: Option<Duration>,
}

impl Feedback {
    pub fn new(ctx: &mut Context<VelocitySmoother>) -> Result<Self> {
        let settings = ctx.declare_parameters("")?;
        ctx.on_parameter_change(&settings, |node, ctx| node.feedback.listen(ctx))?;
        Ok(Self {
            settings,
            closed_loop: None,
        })
    }

    /// Subscribes to the odometry that the parameters ask for.
    pub fn listen(&mut self, ctx: &mut Context<VelocitySmoother>) -> Result {
        let Settings {
            feedback,
            odom_topic,
            ..
        } = self.settings.get();
        let wanted = (feedback == Mode::ClosedLoop).then_some(odom_topic);
        if wanted.as_ref() == self.closed_loop.as_ref().map(|old| &old.topic) {
            return Ok(());
        }
        self.stop_listening(ctx);
        if let Some(topic) = wanted {
            let subscription =
                ctx.create_subscription(topic.sensor_data_qos(), |node, ctx, odometry| {
                    node.feedback.on_odometry(ctx, &odometry);
                    Ok(())
                })?;
            self.closed_loop = Some(ClosedLoop {
                topic,
                subscription,
                average: MovingAverage::default(),
                heard_at: None,
            });
        }
        Ok(())
    }

    pub fn stop_listening(&mut self, ctx: &mut Context<VelocitySmoother>) {
        if let Some(old) = self.closed_loop.take() {
            ctx.destroy_subscription(old.subscription);
        }
    }

    fn on_odometry(&mut self, ctx: &Context<VelocitySmoother>, odometry: &Odometry) {
        let Some(velocity) = finite(&odometry.twist.twist) else {
            return ctx
                .logger()
                .throttled(COMPLAINT_PERIOD)
                .warn("ignoring odometry that is not finite");
        };
        let stamp = match from_stamp(&odometry.header.stamp) {
            Duration::ZERO => ctx.now(),
            stamp => stamp,
        };
        if let Some(closed) = &mut self.closed_loop {
            closed
                .average
                .push(stamp, velocity, self.settings.get().odom_duration);
            closed.heard_at = Some(ctx.now());
        }
    }

    /// `None` if odometry has stopped coming: steps from its last word would never reach zero. Before
    /// its first word the robot stands still, as it does for Nav2.
    pub fn velocity(&self, last_output: Velocity, now: Duration) -> Option<Velocity> {
        let Some(closed) = &self.closed_loop else {
            return Some(last_output);
        };
        let silence = closed
            .heard_at
            .map(|at| now.abs_diff(at))
            .unwrap_or_default();
        (silence <= self.settings.get().odom_timeout).then(|| closed.average.mean())
    }
}
