"""Asks a running planner_server for paths, as a behaviour tree would."""

import array
import math

from action_msgs.msg import GoalStatus
from client import PATIENCE, Client
from geometry_msgs.msg import TransformStamped
from nav2_msgs.action import ComputePathToPose
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
Result = ComputePathToPose.Result

client = Client("planner_server")
action = ActionClient(client, ComputePathToPose, "compute_path_to_pose")


def send(x, y):
    goal = ComputePathToPose.Goal()
    goal.goal.header.frame_id = "map"
    goal.goal.pose.position.x, goal.goal.pose.position.y = x, y
    return client.wait(action.send_goal_async(goal))


def outcome(handle):
    assert handle.accepted
    return client.wait(handle.get_result_async())


def link(parent, child, x, y):
    transform = TransformStamped(child_frame_id=child)
    transform.header.frame_id = parent
    transform.header.stamp = client.get_clock().now().to_msg()
    transform.transform.translation.x, transform.transform.translation.y = x, y
    return TFMessage(transforms=[transform])


assert client.set(costmap_update_timeout=3600.0).successful
client.request("configure")
assert action.wait_for_server(PATIENCE)
assert not send(8.0, 1.0).accepted

# Goals wait for the map, so that these are live for as long as the test needs.
client.request("activate")
first, second = send(8.0, 1.0), send(8.0, 1.0)
assert outcome(first).status == GoalStatus.STATUS_ABORTED
client.wait(second.cancel_goal_async())
assert outcome(second).status == GoalStatus.STATUS_CANCELED
third = send(8.0, 1.0)
client.request("deactivate")
assert outcome(third).status == GoalStatus.STATUS_ABORTED

# A room of 10 m, with a wall at x = 5 that ends at y = 8. It is published once, while Inactive.
room = OccupancyGrid()
room.header.frame_id = "map"
room.info.width, room.info.height, room.info.resolution = 100, 100, 0.1
room.data = array.array("b", (100 * (x == 50 and y < 80) for y in range(100) for x in range(100)))
client.create_publisher(OccupancyGrid, "map", LATCHED).publish(room)
client.create_publisher(TFMessage, "/tf_static", LATCHED).publish(link("map", "odom", 1.0, 0.0))
tf = client.create_publisher(TFMessage, "/tf", 10)
client.create_timer(0.05, lambda: tf.publish(link("odom", "base_link", 1.0, 1.0)))
client.request("activate")

done = outcome(send(8.0, 1.0))
assert (done.status, done.result.error_code) == (GoalStatus.STATUS_SUCCEEDED, Result.NONE), done
path = [(pose.pose.position.x, pose.pose.position.y) for pose in done.result.path.poses]
assert (path[0], path[-1]) == ((2.0, 1.0), (8.0, 1.0)), path
assert max(y for _, y in path) > 8.0, path

for x, code in [(11.0, Result.GOAL_OUTSIDE_MAP), (math.nan, Result.GOAL_OUTSIDE_MAP)]:
    failed = outcome(send(x, 1.0))
    assert (failed.status, failed.result.error_code) == (GoalStatus.STATUS_ABORTED, code), failed
