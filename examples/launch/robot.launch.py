"""Brings up motor_driver, velocity_smoother and planner_server, and restarts any that dies."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

CONFIG = Path(__file__).parent.parent / "config"

# Each server's remappings, in start-up order.
SERVERS = {
    "motor_driver": [("cmd_vel", "cmd_vel_smoothed")],
    "velocity_smoother": [("cmd_vel", "cmd_vel_nav")],
    "planner_server": [],
}


def generate_launch_description() -> LaunchDescription:
    namespace = LaunchConfiguration("namespace")
    servers = [
        Node(
            package="rclrs_lifecycle_examples",
            executable=name,
            namespace=namespace,
            parameters=[CONFIG / f"{name}.yaml"],
            # As in Nav2's bring-up, a robot in a namespace has a transform tree of its own.
            remappings=[*remappings, ("/tf", "tf"), ("/tf_static", "tf_static")],
            respawn=True,
            respawn_delay=1.0,
            output="screen",
        )
        for name, remappings in SERVERS.items()
    ]
    manager = Node(
        package="rclrs_lifecycle_manager",
        executable="lifecycle_manager",
        name="lifecycle_manager",
        namespace=namespace,
        parameters=[{"node_names": list(SERVERS), "autostart": LaunchConfiguration("autostart")}],
        output="screen",
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("namespace", default_value="", description="Of all four nodes."),
            DeclareLaunchArgument(
                "autostart", default_value="true", description="Whether to activate at once."
            ),
            *servers,
            manager,
        ]
    )
