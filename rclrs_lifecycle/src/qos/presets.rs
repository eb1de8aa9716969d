//! QoS for the usual kinds of data.

use rclrs::{IntoPrimitiveOptions, PrimitiveOptions};

/// Presets beside rclrs's own [`sensor_data_qos`](IntoPrimitiveOptions::sensor_data_qos):
/// `"cmd_vel".command_qos()`. Options that follow one change it: `"/tf_static".latched_qos().keep_last(100)`.
pub trait Presets<'a>: IntoPrimitiveOptions<'a> {
    /// Reliable and volatile, with a depth of 1: a newer command replaces one that is still queued.
    fn command_qos(self) -> PrimitiveOptions<'a> {
        self.reliable().volatile().keep_last(1)
    }

    /// Reliable and transient local, with a depth of 1: a late subscription gets the last message.
    fn latched_qos(self) -> PrimitiveOptions<'a> {
        self.reliable().transient_local().keep_last(1)
    }
}

impl<'a, T: IntoPrimitiveOptions<'a>> Presets<'a> for T {}
