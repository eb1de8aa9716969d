"""rclpy lifecycle nodes in one process, which print each hook that they run.

Each argument is a node: NAME[,bond][,from=inactive|active|finalized][,error=HOOK][,slow=HOOK].
"""

import contextlib
import sys
import time
import uuid

import rclpy
from bond.msg import Status
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

STEPS = {
    "inactive": ["configure"],
    "active": ["configure", "activate"],
    "finalized": ["shutdown"],
}


class Node(LifecycleNode):
    def __init__(self, description):
        name, *options = description.split(",")
        namespace, _, name = name.rpartition("/")
        super().__init__(name, namespace=namespace)
        self.options = dict(option.partition("=")[::2] for option in options)
        self.instance = None
        if "bond" in self.options:
            self.bond = self.create_publisher(Status, "bond", 5)
            self.create_timer(0.1, self.beat)
        self.quiet = True
        for step in STEPS.get(self.options.get("from"), []):
            getattr(self, f"trigger_{step}")()
        self.quiet = False

    def beat(self, active=True):
        if self.instance and "bond" in self.options:
            self.bond.publish(Status(id=self.get_name(), instance_id=self.instance, active=active))

    def run_hook(self, hook):
        if not self.quiet:
            print(f"hook {self.get_name()} {hook}")
        if self.options.get("slow") == hook:
            time.sleep(3)
        if self.options.get("error") == hook:
            return TransitionCallbackReturn.ERROR
        self.beat(active=False)
        self.instance = str(uuid.uuid4()) if hook == "activate" else None
        return TransitionCallbackReturn.SUCCESS

    def on_configure(self, state):
        return self.run_hook("configure")

    def on_activate(self, state):
        return self.run_hook("activate")

    def on_deactivate(self, state):
        return self.run_hook("deactivate")

    def on_cleanup(self, state):
        return self.run_hook("cleanup")

    def on_shutdown(self, state):
        return self.run_hook("shutdown")


rclpy.init(args=[])
executor = SingleThreadedExecutor()
nodes = [Node(description) for description in sys.argv[1:]]
for node in nodes:
    executor.add_node(node)
print("ready")
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    executor.spin()
