//! A motor controller without the motors.

use std::time::Duration;

use rclrs_lifecycle::Clock;

use super::{Device, DeviceError, Reading, Wheels};

/// The controller's own guard against a driver that is stuck or dead.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(1);

/// Wheels that turn exactly as told while they have torque, and stop a second after the last command.
///
/// Like real ones, they follow the steady clock.
pub struct SimulatedDevice {
    clock: Clock,
    has_torque: bool,
    reading: Reading,
    read_at: Duration,
    driven_at: Duration,
}

impl SimulatedDevice {
    fn catch_up(&mut self) {
        let (now, stops_at) = (self.clock.steady_now(), self.driven_at + COMMAND_TIMEOUT);
        let seconds = now.min(stops_at).saturating_sub(self.read_at).as_secs_f64();
        self.reading.angles.left += self.reading.speeds.left * seconds;
        self.reading.angles.right += self.reading.speeds.right * seconds;
        self.read_at = now;
        if now > stops_at {
            self.reading.speeds = Wheels::STILL;
        }
    }
}

impl Device for SimulatedDevice {
    type Port = ();

    fn connect(_: &mut (), clock: &Clock) -> Result<Self, DeviceError> {
        Ok(Self {
            clock: clock.clone(),
            has_torque: false,
            reading: Reading::default(),
            read_at: Duration::ZERO,
            driven_at: Duration::ZERO,
        })
    }

    fn set_torque(&mut self, is_on: bool) -> Result<(), DeviceError> {
        self.has_torque = is_on;
        self.drive(Wheels::STILL)
    }

    fn drive(&mut self, speeds: Wheels) -> Result<(), DeviceError> {
        self.catch_up();
        self.driven_at = self.read_at;
        self.reading.speeds = if self.has_torque {
            speeds
        } else {
            Wheels::STILL
        };
        Ok(())
    }

    fn read(&mut self) -> Result<Reading, DeviceError> {
        self.catch_up();
        Ok(self.reading)
    }
}
