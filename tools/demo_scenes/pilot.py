"""Stands in for the rest of Nav2: gives a map, asks for a path, and steers along it."""

import array
import itertools
import math
import time

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import TransformStamped, Twist
from nav2_msgs.action import ComputePathToPose
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future
from stage import Stage, check
from tf2_msgs.msg import TFMessage

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
CRUISE_SPEED = 0.5
RETRY_PERIOD = 2.0
LOOKAHEAD = 0.3
ARRIVAL_DISTANCE = 0.1
RESOLUTION = 0.05
# The room is 5 m square around the robot's start, with a wall ahead that ends to the left.
ROOM_CELLS, ROOM_ORIGIN = 100, -1.0
WALL_X, WALL_END_Y = 1.5, 0.5

Point = tuple[float, float]


def distance_to_wall(point: Point) -> float:
    return math.dist(point, (WALL_X, min(point[1], WALL_END_Y)))


def room() -> OccupancyGrid:
    grid = OccupancyGrid()
    grid.header.frame_id = "map"
    grid.info.width = grid.info.height = ROOM_CELLS
    grid.info.resolution = RESOLUTION
    grid.info.origin.position.x = grid.info.origin.position.y = ROOM_ORIGIN
    centres = [ROOM_ORIGIN + RESOLUTION * (cell + 0.5) for cell in range(ROOM_CELLS)]
    cells = (100 * (distance_to_wall((x, y)) < RESOLUTION) for y in centres for x in centres)
    grid.data = array.array("b", cells)
    return grid


class Pilot:
    """Steers for as long as it has a path, whatever state the stack is in."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.position: Point = (0.0, 0.0)
        self.speed = 0.0
        self.clearance = math.inf
        self.path: list[Point] = []
        self._heading = 0.0
        node = stage.node
        map_to_odom = TransformStamped(child_frame_id="odom")
        map_to_odom.header.frame_id = "map"
        transforms = TFMessage(transforms=[map_to_odom])
        node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(transforms)
        node.create_publisher(OccupancyGrid, "map", LATCHED).publish(room())
        self._planner = ActionClient(node, ComputePathToPose, "compute_path_to_pose")
        self._commands = node.create_publisher(Twist, "cmd_vel_nav", 1)
        node.create_subscription(Odometry, "odom", self._locate, 1)
        node.create_timer(0.05, self._steer)

    def where(self) -> str:
        return "({:.1f}, {:.1f})".format(*self.position)

    def drive_to(self, goal: Point) -> float:
        """Asks for a path, starts along it, and returns its length."""
        request = ComputePathToPose.Goal()
        request.goal.header.frame_id = "map"
        request.goal.pose.position.x, request.goal.pose.position.y = goal
        handle = self._send(request)
        check(handle.accepted, "the planner rejected the goal")
        outcome = self._stage.result("the path", handle.get_result_async())
        check(outcome.status == GoalStatus.STATUS_SUCCEEDED, f"planning failed: {outcome.result}")
        self.path = [(p.pose.position.x, p.pose.position.y) for p in outcome.result.path.poses]
        return sum(itertools.starmap(math.dist, itertools.pairwise(self.path)))

    def _send(self, request: ComputePathToPose.Goal) -> ClientGoalHandle:
        """Sends a goal until one is answered, as Nav2's behaviour trees do.

        A killed server stays on the graph for 20 s, so nothing shows when its successor is found.
        """
        replies: list[Future] = []
        next_try = 0.0

        def is_answered() -> bool:
            nonlocal next_try
            if time.monotonic() >= next_try and self._planner.server_is_ready():
                replies.append(self._planner.send_goal_async(request))
                next_try = time.monotonic() + RETRY_PERIOD
            # A later goal preempts an earlier one, so only the last counts.
            return bool(replies) and replies[-1].done()

        self._stage.until("the planner answers", is_answered)
        return replies[-1].result()

    def _locate(self, odometry: Odometry) -> None:
        pose = odometry.pose.pose
        self.position = (pose.position.x, pose.position.y)
        self._heading = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
        self.speed = odometry.twist.twist.linear.x
        self.clearance = min(self.clearance, distance_to_wall(self.position))

    def _steer(self) -> None:
        if not self.path:
            return
        while len(self.path) > 1 and math.dist(self.position, self.path[0]) < LOOKAHEAD:
            del self.path[0]
        (x, y), command = self.path[0], Twist()
        if math.dist(self.position, (x, y)) < ARRIVAL_DISTANCE:
            self.path = []
        else:
            bearing = math.atan2(y - self.position[1], x - self.position[0])
            turn = math.remainder(bearing - self._heading, math.tau)
            command.linear.x = CRUISE_SPEED * max(0.0, math.cos(turn))
            command.angular.z = 3.0 * turn
        self._commands.publish(command)
