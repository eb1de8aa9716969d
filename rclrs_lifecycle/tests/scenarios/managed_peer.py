"""An rclpy LifecycleNode whose configure is slow, and whose first activate fails."""

import contextlib
import time

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn


class Peer(LifecycleNode):
    has_tried = False

    def on_configure(self, state):
        time.sleep(1)
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state):
        has_tried, self.has_tried = self.has_tried, True
        return TransitionCallbackReturn.SUCCESS if has_tried else TransitionCallbackReturn.FAILURE


rclpy.init()
with contextlib.suppress(ExternalShutdownException):
    rclpy.spin(Peer("python"))
