//! ROS time as a [`Duration`] since its clock's epoch, and as a message stamp.

use std::time::Duration;

use ros_env::builtin_interfaces::msg::Time;

/// A time as a message stamp.
pub fn to_stamp(time: Duration) -> Time {
    Time {
        sec: time.as_secs().try_into().unwrap_or(i32::MAX),
        nanosec: time.subsec_nanos(),
    }
}

/// A message stamp as a time. A stamp before the epoch gives zero.
pub fn from_stamp(stamp: &Time) -> Duration {
    u64::try_from(stamp.sec).map_or(Duration::ZERO, |seconds| {
        Duration::new(seconds, stamp.nanosec)
    })
}

pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
