//! Publishes the robot's pose and velocity on `odom`, and the pose on `/tf`.

use rclrs_lifecycle::{
    parameter_struct,
    prelude::*,
    ros_env::{
        builtin_interfaces::msg::Time,
        geometry_msgs::msg::{Point, Transform, TransformStamped, Vector3},
        nav_msgs::msg::Odometry,
        std_msgs::msg::Header,
        tf2_msgs::msg::TFMessage,
    },
};

use super::kinematics::{Motion, Pose};
use crate::heading::orientation;

parameter_struct! {
    struct Settings {
        /// The frame in which the robot started.
        #[parameter(read_only)]
        odom_frame_id: String = "odom",
        /// The robot's frame, midway between its wheels.
        #[parameter(read_only)]
        base_frame_id: String = "base_link",
        /// Whether to publish on /tf. Turn it off if a filter does that.
        enable_odom_tf: bool = true,
        /// The variances of the pose: x, y, z, roll, pitch and yaw.
        #[parameter(range(0.0..))]
        pose_covariance_diagonal: [f64; 6] = [0.0; 6],
        /// The variances of the velocity, in the same order.
        #[parameter(range(0.0..))]
        twist_covariance_diagonal: [f64; 6] = [0.0; 6],
    }
}

pub struct OdometryPublisher {
    settings: Parameter<Settings>,
    odometry: Publisher<Odometry>,
    transforms: Publisher<TFMessage>,
}

impl OdometryPublisher {
    pub fn new<N: LifecycleNode>(ctx: &mut Context<N>) -> Result<Self> {
        Ok(Self {
            settings: ctx.declare_parameters("")?,
            odometry: ctx.create_publisher("odom")?,
            transforms: ctx.create_publisher("/tf".keep_last(100))?,
        })
    }

    pub fn publish(&self, stamp: Time, Pose { x, y, yaw }: Pose, velocity: Motion) -> Result {
        let settings = self.settings.get();
        let mut odometry = Odometry {
            header: Header {
                stamp,
                frame_id: settings.odom_frame_id,
            },
            child_frame_id: settings.base_frame_id,
            ..Default::default()
        };
        odometry.pose.pose.position = Point { x, y, z: 0.0 };
        odometry.pose.pose.orientation = orientation(yaw);
        odometry.twist.twist.linear.x = velocity.forward;
        odometry.twist.twist.angular.z = velocity.turn;
        for axis in 0..6 {
            odometry.pose.covariance[axis * 7] = settings.pose_covariance_diagonal[axis];
            odometry.twist.covariance[axis * 7] = settings.twist_covariance_diagonal[axis];
        }
        self.odometry.publish(&odometry)?;

        if settings.enable_odom_tf {
            let transforms = vec![TransformStamped {
                header: odometry.header,
                child_frame_id: odometry.child_frame_id,
                transform: Transform {
                    translation: Vector3 { x, y, z: 0.0 },
                    rotation: odometry.pose.pose.orientation,
                },
            }];
            self.transforms.publish(TFMessage { transforms })?;
        }
        Ok(())
    }
}
