//! Sets `cfg(ros_distro)`, because Nav2's messages and defaults differ between distributions.

fn main() {
    let distro = env!("ROS_DISTRO", "source a ROS 2 installation first");
    println!("cargo::rustc-check-cfg=cfg(ros_distro, values(any()))");
    println!("cargo::rustc-cfg=ros_distro={distro:?}");
    println!("cargo::rerun-if-changed=build.rs");
}
