//! What the driver needs from hardware.

use rclrs_lifecycle::Clock;

/// One value for each wheel. Positive is forwards.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wheels {
    /// The left wheel's.
    pub left: f64,
    /// The right wheel's.
    pub right: f64,
}

impl Wheels {
    /// Both at zero.
    pub const STILL: Self = Self {
        left: 0.0,
        right: 0.0,
    };

    pub(super) fn is_finite(self) -> bool {
        self.left.is_finite() && self.right.is_finite()
    }
}

/// What the encoders say.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// In radians, from any zero. They do not wrap around.
    pub angles: Wheels,
    /// In radians a second.
    pub speeds: Wheels,
}

/// A fault of the device, and whether connecting again may cure it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeviceError {
    /// Such as a loose cable or a hot motor. The driver goes to Unconfigured.
    #[error("passing device fault: {0}")]
    Passing(String),
    /// Such as a broken encoder. The driver goes to Finalized.
    #[error("permanent device fault: {0}")]
    Permanent(String),
}

/// A connection to the motor controller of a robot with two driven wheels. Dropping it disconnects.
///
/// Every method must return promptly, with an error if need be. [`drive`](Self::drive) is called at least
/// once a cycle while the driver is Active, so the controller can and should stop by itself when it is not.
pub trait Device: Sized + 'static {
    /// What there is to connect to. It outlives every connection.
    type Port: Send + 'static;

    /// Opens the connection.
    fn connect(port: &mut Self::Port, clock: &Clock) -> Result<Self, DeviceError>;

    /// Powers the motors, or lets them go.
    fn set_torque(&mut self, is_on: bool) -> Result<(), DeviceError>;

    /// Sets the wheel speeds, in radians a second.
    fn drive(&mut self, speeds: Wheels) -> Result<(), DeviceError>;

    /// Reads the encoders.
    fn read(&mut self) -> Result<Reading, DeviceError>;
}
