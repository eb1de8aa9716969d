//! Keeps what `/tf` and `/tf_static` say, and moves poses between frames.

use std::time::Duration;

use rclrs_lifecycle::{prelude::*, ros_env::geometry_msgs::msg, time::from_stamp};
use transforms::{
    errors::RegistryError,
    geometry::{Quaternion, Vector3},
    time::{Stamp, Timestamp},
    Registry, Transform,
};

/// As in tf2.
const HISTORY: Duration = Duration::from_secs(10);
/// A sample this far behind its frame's newest means that time has started again, as it does when a
/// simulation or a bag is restarted.
const MOST_DISORDER: Duration = Duration::from_secs(1);

pub struct Frames(Registry);

/// tf2 ignores a leading slash.
pub fn frame_name(frame_id: &str) -> &str {
    frame_id.strip_prefix('/').unwrap_or(frame_id)
}

/// Scaled to unit length, because people type 0.707.
pub fn rotation(&msg::Quaternion { x, y, z, w }: &msg::Quaternion) -> Result<Quaternion> {
    Ok(Quaternion::from_wxyz(w, x, y, z).normalize()?)
}

fn timestamp(time: Duration) -> Timestamp {
    Timestamp::from_nanos(time.as_nanos().try_into().unwrap_or(u64::MAX))
}

impl Frames {
    pub fn new() -> Self {
        Self(Registry::with_max_age(HISTORY))
    }

    pub fn insert(&mut self, sample: &msg::TransformStamped, is_static: bool) -> Result {
        let parent = frame_name(&sample.header.frame_id);
        let child = frame_name(&sample.child_frame_id);
        ensure!(
            !parent.is_empty() && !child.is_empty(),
            "a frame has no name"
        );
        let time = from_stamp(&sample.header.stamp);
        let stamp = match is_static {
            true => Stamp::Static,
            false => Stamp::At(timestamp(time)),
        };
        let msg::Vector3 { x, y, z } = sample.transform.translation;
        let rotation = rotation(&sample.transform.rotation)?;
        let transform = Transform::new(parent, child, Vector3::new(x, y, z), rotation, stamp)?;

        let newest = self.newest(parent, child).ok().flatten();
        let has_restarted = !is_static && newest.is_some_and(|at| at > time + MOST_DISORDER);
        match self.0.add_transform(transform.clone()) {
            Ok(()) if !has_restarted => Ok(()),
            // The newest word on a frame holds.
            Ok(())
            | Err(RegistryError::ReparentingNotSupported { .. })
            | Err(RegistryError::StaticDynamicConflict) => {
                self.0.remove_frame(child);
                Ok(self.0.add_transform(transform)?)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The latest time at which two frames can be related, or `None` if they can at any time.
    pub fn newest(&self, target: &str, source: &str) -> Result<Option<Duration>> {
        let stamp = self.0.latest_common_time(target, frame_name(source))?;
        Ok(stamp.at().map(|at| Duration::from_nanos(at.as_nanos())))
    }

    /// The pose in the `target` frame, at the time of its stamp. A stamp of zero asks for the newest.
    pub fn transform(&self, pose: &msg::PoseStamped, target: &str) -> Result<msg::Pose> {
        let source = frame_name(&pose.header.frame_id);
        ensure!(!source.is_empty(), "it has no frame_id");
        let time = match from_stamp(&pose.header.stamp) {
            Duration::ZERO => self.newest(target, source)?.unwrap_or_default(),
            time => time,
        };
        let transform = self.0.get_transform(target, source, timestamp(time))?;
        let msg::Point { x, y, z } = pose.pose.position;
        let turned = transform.rotation().rotate_vector(Vector3::new(x, y, z));
        let Vector3 { x, y, z } = turned + transform.translation();
        let position = msg::Point { x, y, z };
        let Quaternion { w, x, y, z } = transform.rotation() * rotation(&pose.pose.orientation)?;
        Ok(msg::Pose {
            position,
            orientation: msg::Quaternion { x, y, z, w },
        })
    }
}
