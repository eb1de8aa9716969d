//! Tells the source which ROS distribution it is built for, as rclrs does for its own.

fn main() {
    println!("cargo:rerun-if-env-changed=ROS_DISTRO");
    println!("cargo:rustc-check-cfg=cfg(ros_distro, values(any()))");
    let distro = std::env::var("ROS_DISTRO")
        .expect("ROS_DISTRO is not set: source a ROS 2 installation first");
    println!("cargo:rustc-cfg=ros_distro=\"{distro}\"");
}
