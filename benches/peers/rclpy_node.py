"""The counterpart of src/bin/bench_node.rs on rclpy: rclpy_node.py NAME WORK COUNT ..."""

import contextlib
import sys
import time

import rclpy
from nav2_msgs.action import Wait
from rclpy.action import ActionServer
from rclpy.action.server import ServerGoalHandle
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import UInt8MultiArray, UInt64MultiArray
from std_srvs.srv import Trigger


class Node(LifecycleNode):
    def __init__(self, name: str, work: str, count: int) -> None:
        super().__init__(name)
        self.work, self.count = work, count
        self.ticks: list[int] = []
        self.received = 0

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        match self.work:
            case "slow":
                time.sleep(self.count / 1000)
            case "relay" | "relay-rmw":
                for i in range(self.count):
                    self.create_subscription(UInt8MultiArray, f"idle{i}", lambda _: None, 10)
                pong = self.create_lifecycle_publisher(UInt8MultiArray, "pong", 10)
                self.create_subscription(UInt8MultiArray, "ping", pong.publish, 10)
            case "service":
                self.create_service(Trigger, "trigger", lambda *_: Trigger.Response(success=True))
            case "action":
                ActionServer(self, Wait, "wait", self.on_goal)
            case "timer":
                self.report = self.create_lifecycle_publisher(UInt64MultiArray, "report", 10)
                self.create_timer(0.001, self.on_tick)
            case "sink":
                self.report = self.create_lifecycle_publisher(UInt64MultiArray, "report", 10)
                self.create_subscription(UInt8MultiArray, "ping", self.on_ping, self.count)
            case "entities":
                for i in range(self.count // 2):
                    self.create_lifecycle_publisher(UInt8MultiArray, f"out{i}", 10)
                    self.create_subscription(UInt8MultiArray, f"in{i}", lambda _: None, 10)
            case "parameters":
                for i in range(self.count):
                    self.declare_parameter(f"p{i}", 0.5)
        return TransitionCallbackReturn.SUCCESS

    def on_goal(self, goal: ServerGoalHandle) -> Wait.Result:
        goal.succeed()
        return Wait.Result()

    def on_tick(self) -> None:
        self.ticks.append(time.monotonic_ns())
        if len(self.ticks) == self.count:
            self.report.publish(UInt64MultiArray(data=self.ticks))
            self.ticks.clear()

    def on_ping(self, ping: UInt8MultiArray) -> None:
        self.received += 1
        if not ping.data:
            self.report.publish(UInt64MultiArray(data=[self.received]))


def main() -> None:
    name, work, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
    rclpy.init()
    executor = SingleThreadedExecutor()
    others = [f"{name}_{i}" for i in range(1, count)] if work == "nodes" else []
    for each in [*others, name]:
        executor.add_node(Node(each, work, count))
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()


if __name__ == "__main__":
    main()
