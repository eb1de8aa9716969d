//! The robot's limits, and one step of a velocity towards a command within them.

use std::time::Duration;

use rclrs_lifecycle::parameter_struct;

use crate::twist::{Velocity, STOP};

parameter_struct! {
    /// Each list is for x, y and yaw, or each is for x, y, z, roll, pitch and yaw.
    pub struct Limits {
        /// Outputs a second.
        #[parameter(range(0.01..=10_000.0))]
        pub smoothing_frequency: f64 = 20.0,
        /// Whether all axes slow to the pace of the most limited one, which keeps the direction.
        pub scale_velocities: bool = false,
        /// The highest velocity on each axis, in m/s and rad/s.
        #[parameter(range(0.0..))]
        pub max_velocity: Vec<f64> = vec![0.5, 0.0, 2.5],
        /// The lowest velocity on each axis, which is negative for reversing.
        #[parameter(range(..=0.0))]
        pub min_velocity: Vec<f64> = vec![-0.5, 0.0, -2.5],
        /// How fast each axis may speed up, in m/s² and rad/s².
        #[parameter(range(0.0..))]
        pub max_accel: Vec<f64> = vec![2.5, 0.0, 3.2],
        /// How fast each axis may slow down, as a negative number.
        #[parameter(range(..=0.0))]
        pub max_decel: Vec<f64> = vec![-2.5, 0.0, -3.2],
        /// Outputs below this size are sent as zero.
        #[parameter(range(0.0..))]
        pub deadband_velocity: Vec<f64> = vec![0.0; 3],
    }

    fn validate(&self) -> Result<(), String> {
        let axes = self.max_velocity.len();
        if axes != 3 && axes != 6 {
            return Err(format!("max_velocity has {axes} values, and must have 3 or 6"));
        }
        for (name, count) in [
            ("min_velocity", self.min_velocity.len()),
            ("max_accel", self.max_accel.len()),
            ("max_decel", self.max_decel.len()),
            ("deadband_velocity", self.deadband_velocity.len()),
        ] {
            if count != axes {
                return Err(format!("{name} has {count} values, but max_velocity has {axes}"));
            }
        }
        let may_move = |i: usize| self.min_velocity[i] < self.max_velocity[i];
        match (0..axes).find(|&i| may_move(i) && self.max_accel[i] > 0.0 && self.max_decel[i] == 0.0) {
            Some(i) => Err(format!("max_decel[{i}] is 0, so that axis could start but never stop")),
            None => Ok(()),
        }
    }
}

impl Limits {
    pub fn period(&self) -> Duration {
        Duration::from_secs_f64(self.smoothing_frequency.recip())
    }

    /// Each place in the lists, with its axis in a [`Velocity`].
    fn axes(&self) -> impl Iterator<Item = (usize, usize)> {
        let axes: &[usize] = match self.max_velocity.len() {
            3 => &[0, 1, 5],
            _ => &[0, 1, 2, 3, 4, 5],
        };
        axes.iter().copied().enumerate()
    }

    fn on_each_axis(&self, value: impl Fn(usize, usize) -> f64) -> Velocity {
        let mut velocity = STOP;
        self.axes()
            .for_each(|(i, axis)| velocity[axis] = value(i, axis));
        velocity
    }

    pub fn clamp(&self, command: Velocity) -> Velocity {
        self.on_each_axis(|i, axis| command[axis].clamp(self.min_velocity[i], self.max_velocity[i]))
    }

    /// The velocity one period later.
    pub fn step(&self, current: Velocity, target: Velocity) -> Velocity {
        let change = |axis: usize| target[axis] - current[axis];
        let most_change = self.on_each_axis(|i, axis| {
            let (from, to) = (current[axis], target[axis]);
            let speeds_up = to.abs() >= from.abs() && from * to >= 0.0;
            let rate = if speeds_up {
                self.max_accel[i]
            } else {
                self.max_decel[i]
            };
            rate.abs() / self.smoothing_frequency
        });
        // An axis that cannot change at all must not hold the others still.
        let scale = self
            .axes()
            .filter(|&(_, axis)| self.scale_velocities && most_change[axis] > 0.0)
            .map(|(_, axis)| most_change[axis] / change(axis).abs())
            .fold(1.0, f64::min);
        self.on_each_axis(|_, axis| {
            current[axis] + (scale * change(axis)).clamp(-most_change[axis], most_change[axis])
        })
    }

    pub fn apply_deadband(&self, velocity: Velocity) -> Velocity {
        self.on_each_axis(|i, axis| match velocity[axis] {
            speed if speed.abs() < self.deadband_velocity[i] => 0.0,
            speed => speed,
        })
    }
}
