"""The other end of an action that counts down from `time.sec`, as `client` or as `server`."""

import sys
import time

import rclpy
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav2_msgs.action import Wait
from rclpy.action import (
    ActionClient,
    ActionServer,
    CancelResponse,
    GoalResponse,
    get_action_server_names_and_types_by_node,
)
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor

ENDLESS = 1_000_000


def drive(node):
    def until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            rclpy.spin_once(node, timeout_sec=0.01)

    def wait(future):
        until(future.done)
        return future.result()

    def send(count, on_feedback=None):
        return wait(client.send_goal_async(Wait.Goal(time=Duration(sec=count)), on_feedback))

    def change(label):
        request = ChangeState.Request(transition=Transition(label=label))
        assert wait(lifecycle.call_async(request)).success

    client = ActionClient(node, Wait, "wait")
    lifecycle = node.create_client(ChangeState, "rust_server/change_state")
    until(lambda: client.server_is_ready() and lifecycle.service_is_ready())
    until(lambda: "rust_server" in node.get_node_names())
    listed = [("/wait", ["nav2_msgs/action/Wait"])]
    until(lambda: get_action_server_names_and_types_by_node(node, "rust_server", "/") == listed)

    assert not send(1).accepted
    change("activate")
    assert not send(-1).accepted
    response = wait(send(3).get_result_async())
    assert response.status == GoalStatus.STATUS_SUCCEEDED
    assert response.result.total_elapsed_time.sec == 3

    left = []
    goal = send(ENDLESS, lambda message: left.append(message.feedback.time_left.sec))
    until(lambda: len(left) >= 3)
    assert left[0] > left[1] > left[2]
    assert len(wait(goal.cancel_goal_async()).goals_canceling) == 1
    assert wait(goal.get_result_async()).status == GoalStatus.STATUS_CANCELED
    until(lambda: goal.status == GoalStatus.STATUS_CANCELED)

    older, newer = send(ENDLESS), send(ENDLESS)
    assert wait(older.get_result_async()).status == GoalStatus.STATUS_ABORTED
    change("deactivate")
    assert wait(newer.get_result_async()).status == GoalStatus.STATUS_ABORTED

    change("activate")
    result = send(ENDLESS).get_result_async()
    change("shutdown")
    assert wait(result).status == GoalStatus.STATUS_ABORTED


def count_down(goal):
    count = goal.request.time.sec
    for left in reversed(range(count)):
        if goal.is_cancel_requested:
            goal.canceled()
            return Wait.Result(total_elapsed_time=Duration(sec=-1))
        goal.publish_feedback(Wait.Feedback(time_left=Duration(sec=left)))
        time.sleep(0.01)
    (goal.succeed if count else goal.abort)()
    return Wait.Result(total_elapsed_time=Duration(sec=count))


def serve(node):
    ActionServer(
        node,
        Wait,
        "wait",
        count_down,
        callback_group=ReentrantCallbackGroup(),
        goal_callback=lambda goal: (
            GoalResponse.REJECT if goal.time.sec < 0 else GoalResponse.ACCEPT
        ),
        cancel_callback=lambda _: CancelResponse.ACCEPT,
    )
    rclpy.spin(node, MultiThreadedExecutor(num_threads=3))


if __name__ == "__main__":
    rclpy.init()
    {"client": drive, "server": serve}[sys.argv[1]](rclpy.create_node(f"python_{sys.argv[1]}"))
