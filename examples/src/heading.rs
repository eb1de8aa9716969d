//! Turns about the vertical axis, as angles and as messages.

use rclrs_lifecycle::ros_env::geometry_msgs::msg::Quaternion;

/// The quaternion need not have unit length.
pub fn yaw(&Quaternion { x, y, z, w }: &Quaternion) -> f64 {
    (2.0 * (w * z + x * y)).atan2(w * w + x * x - y * y - z * z)
}

pub fn orientation(yaw: f64) -> Quaternion {
    let (z, w) = (yaw / 2.0).sin_cos();
    Quaternion {
        x: 0.0,
        y: 0.0,
        z,
        w,
    }
}
