//! From the robot's motion to its wheels', and back.

use rclrs_lifecycle::parameter_struct;

use super::Wheels;

parameter_struct! {
    #[derive(Copy)]
    pub struct Chassis {
        /// In metres.
        #[parameter(positive, read_only)]
        pub wheel_radius: f64 = 0.05,
        /// The distance between the wheels, in metres.
        #[parameter(positive, read_only)]
        pub wheel_separation: f64 = 0.3,
        /// In radians a second. A faster command is slowed down and keeps its curve.
        #[parameter(positive)]
        pub max_wheel_speed: f64 = 20.0,
    }
}

/// A velocity, or a displacement along an arc.
#[derive(Clone, Copy)]
pub struct Motion {
    pub forward: f64,
    pub turn: f64,
}

impl Chassis {
    pub fn wheel_speeds(&self, Motion { forward, turn }: Motion) -> Wheels {
        let offset = turn * self.wheel_separation / 2.0;
        let [left, right] = [forward - offset, forward + offset].map(|v| v / self.wheel_radius);
        let scale = (self.max_wheel_speed / left.abs().max(right.abs())).min(1.0);
        Wheels {
            left: left * scale,
            right: right * scale,
        }
    }

    pub fn motion(&self, Wheels { left, right }: Wheels) -> Motion {
        Motion {
            forward: (right + left) * self.wheel_radius / 2.0,
            turn: (right - left) * self.wheel_radius / self.wheel_separation,
        }
    }
}

/// Where the wheels say that the robot is.
#[derive(Clone, Copy, Default)]
pub struct Pose {
    pub x: f64,
    pub y: f64,
    pub yaw: f64,
}

impl Pose {
    /// Moves along an arc, by way of its chord.
    pub fn advance(&mut self, Motion { forward, turn }: Motion) {
        let half = turn / 2.0;
        let chord = if half == 0.0 {
            forward
        } else {
            forward * half.sin() / half
        };
        let (sin, cos) = (self.yaw + half).sin_cos();
        self.x += chord * cos;
        self.y += chord * sin;
        self.yaw += turn;
    }
}
