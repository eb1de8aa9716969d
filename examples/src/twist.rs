//! Velocity topics as Nav2 has them: `enable_stamped_cmd_vel` chooses `TwistStamped` or `Twist`.

use std::time::Duration;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{
        geometry_msgs::msg::{Twist, TwistStamped, Vector3},
        std_msgs::msg::Header,
    },
    time::from_stamp,
    Subscription,
};

/// Along x, y and z, then about them.
pub type Velocity = [f64; 6];

pub const STOP: Velocity = [0.0; 6];

/// The velocity in a message, unless part of it is NaN or infinite.
pub fn finite(
    Twist {
        linear: v,
        angular: w,
    }: &Twist,
) -> Option<Velocity> {
    Some([v.x, v.y, v.z, w.x, w.y, w.z]).filter(|all| all.iter().all(|part| part.is_finite()))
}

/// When a message that arrives `now` was made. One without a stamp, or from the future, was made now.
pub fn made_at(header: &Header, now: Duration) -> Duration {
    match from_stamp(&header.stamp) {
        Duration::ZERO => now,
        stamp => stamp.min(now),
    }
}

type OnCommand<N, R> = fn(&mut N, &mut Context<N>, TwistStamped) -> Result<R>;

fn from_plain<N, R>(
    on_command: OnCommand<N, R>,
) -> impl Fn(&mut N, &mut Context<N>, Twist) -> Result<R> {
    move |node, ctx, twist| {
        on_command(
            node,
            ctx,
            TwistStamped {
                header: Header::default(),
                twist,
            },
        )
    }
}

/// The type of a node's velocity topics.
#[derive(Clone, Copy)]
pub struct TwistType {
    is_stamped: bool,
}

impl TwistType {
    pub fn declare<N: LifecycleNode>(ctx: &mut Context<N>) -> Result<Self> {
        let options = "enable_stamped_cmd_vel"
            .description("Whether commands are TwistStamped, and not Twist.")
            .read_only();
        let nav2_default = !cfg!(any(ros_distro = "humble", ros_distro = "jazzy"));
        let is_stamped = ctx.declare_parameter(options, nav2_default)?.get();
        Ok(Self { is_stamped })
    }

    /// A plain `Twist` comes with an empty header.
    pub fn subscribe<N: LifecycleNode>(
        self,
        ctx: &mut Context<N>,
        topic: &str,
        on_command: OnCommand<N, ()>,
    ) -> Result<Subscription> {
        match self.is_stamped {
            true => ctx.create_subscription(topic.command_qos(), on_command),
            false => ctx.create_subscription(topic.command_qos(), from_plain(on_command)),
        }
    }

    /// Like [`subscribe`](Self::subscribe), with a watchdog.
    pub fn watch<N: LifecycleNode>(
        self,
        ctx: &mut Context<N>,
        topic: &str,
        timeout: Duration,
        on_command: OnCommand<N, Verdict>,
        on_freshness: fn(&mut N, &mut Context<N>, Freshness) -> Result,
    ) -> Result<Subscription> {
        let topic = topic.command_qos();
        match self.is_stamped {
            true => ctx.create_watched_subscription(topic, timeout, on_command, on_freshness),
            false => ctx.create_watched_subscription(
                topic,
                timeout,
                from_plain(on_command),
                on_freshness,
            ),
        }
    }

    pub fn advertise<N: LifecycleNode>(
        self,
        ctx: &mut Context<N>,
        topic: &str,
    ) -> Result<TwistPublisher> {
        Ok(match self.is_stamped {
            true => TwistPublisher::Stamped(ctx.create_publisher(topic.command_qos())?),
            false => TwistPublisher::Plain(ctx.create_publisher(topic.command_qos())?),
        })
    }
}

pub enum TwistPublisher {
    Plain(Publisher<Twist>),
    Stamped(Publisher<TwistStamped>),
}

impl TwistPublisher {
    pub fn publish(&self, header: &Header, velocity: Velocity) -> Result {
        let [x, y, z, roll, pitch, yaw] = velocity;
        let twist = Twist {
            linear: Vector3 { x, y, z },
            angular: Vector3 {
                x: roll,
                y: pitch,
                z: yaw,
            },
        };
        match self {
            Self::Plain(publisher) => publisher.publish(twist)?,
            Self::Stamped(publisher) => publisher.publish(TwistStamped {
                header: header.clone(),
                twist,
            })?,
        };
        Ok(())
    }
}
