"""Publishes nothing, with three QoS profiles."""

import contextlib

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.qos import qos_profile_sensor_data, qos_profile_system_default
from std_msgs.msg import String

rclpy.init()
node = rclpy.create_node("qos_peer")
node.create_publisher(String, "default", 10)
node.create_publisher(String, "system_default", qos_profile_system_default)
node.create_publisher(String, "with_best_effort", qos_profile_sensor_data)
with contextlib.suppress(ExternalShutdownException):
    rclpy.spin(node)
