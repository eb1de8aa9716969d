"""The manager brings up a robot, stops it when a server dies, and brings it back."""

import json
import math
import subprocess
import time

from nav2_msgs.srv import ManageLifecycleNodes
from pilot import ARRIVAL_DISTANCE, CRUISE_SPEED, Pilot
from stage import Stage, check

# Each server's remappings, in start-up order, as in examples/launch/robot.launch.py.
SERVERS = {
    "motor_driver": ["-r", "cmd_vel:=cmd_vel_smoothed"],
    "velocity_smoother": ["-r", "cmd_vel:=cmd_vel_nav"],
    # After a restart, discovery may take seconds to bring it the map.
    "planner_server": ["-p", "costmap_update_timeout:=10.0"],
}
MANAGER = "lifecycle_manager"
GOAL = (3.0, 0.0)
BOND_TIMEOUT = 2.0


def start_server(stage: Stage, name: str) -> subprocess.Popen[bytes]:
    parameters = ["--params-file", f"examples/config/{name}.yaml"]
    return stage.start(name, "--ros-args", *parameters, *SERVERS[name])


def show_log(stage: Stage, text: str) -> None:
    print(f"  manager: {stage.log_line(MANAGER, text)}")


def show_status(stage: Stage, expected: list[str], code: int) -> None:
    """Prints the tool's table, whose rows must begin as expected."""
    table = stage.lifecycle("status", *sorted(SERVERS), code=code)
    rows = [" ".join(row.split()) for row in table[1:]]
    matches = len(rows) == len(expected) and all(map(str.startswith, rows, expected))
    check(matches, f"lifecycle status printed {rows}")
    print("$ lifecycle status", *sorted(SERVERS))
    print(*(f"  {row}" for row in table), sep="\n")


def play(stage: Stage) -> None:
    print("\n== The manager brings up a robot")
    pilot = Pilot(stage)
    manage = stage.node.create_client(ManageLifecycleNodes, f"{MANAGER}/manage_nodes")
    servers = {name: start_server(stage, name) for name in SERVERS}
    settings = {
        "node_names": f"[{', '.join(SERVERS)}]",
        "autostart": "true",
        "bond_timeout": BOND_TIMEOUT,
        # Leaves time to look at the stopped robot.
        "bond_respawn_max_duration": 60.0,
    }
    stage.start(
        MANAGER, "--ros-args", *(w for k, v in settings.items() for w in ("-p", f"{k}:={v}"))
    )
    show_log(stage, "STARTUP took")
    show_status(stage, [f"/{name} active bonded" for name in sorted(SERVERS)], code=0)

    length = pilot.drive_to(GOAL)
    check(length > math.dist((0, 0), GOAL) + 0.2, f"a path of {length:.1f} m ignores the wall")
    print(f"  planner: a path of {length:.1f} m round a wall, to {GOAL}")
    stage.until("the robot is under way", lambda: pilot.speed > 0.9 * CRUISE_SPEED)
    print(f"  robot: driving at {pilot.speed:.1f} m/s")

    print("\n== planner_server is killed, and the robot stops though it is still told to drive")
    servers["planner_server"].kill()
    killed_at = time.monotonic()
    lost = stage.log_line(MANAGER, "Lost /planner_server")
    stage.until("the robot stands still", lambda: pilot.speed == 0)
    stopped_after, stopped_at = time.monotonic() - killed_at, pilot.position
    check(bool(pilot.path), "the robot drove on to its goal")
    print(f"  manager: {lost}")
    print(f"  robot: stopped at {pilot.where()} after {stopped_after:.1f} s", end="")
    print(f" (bond_timeout is {BOND_TIMEOUT} s)")
    stopped = ["/motor_driver inactive", "/planner_server gone", "/velocity_smoother inactive"]
    show_status(stage, stopped, code=1)

    print("\n== planner_server is restarted, and the stack recovers")
    pilot.path = []
    start_server(stage, "planner_server")
    show_log(stage, "Recovery took")
    length = pilot.drive_to(GOAL)
    check(math.dist(pilot.position, stopped_at) < 0.05, "the robot moved while it was stopped")
    print(f"  planner: a new path of {length:.1f} m")
    stage.until("the robot arrives", lambda: not pilot.path and pilot.speed == 0)
    check(math.dist(pilot.position, GOAL) < 2 * ARRIVAL_DISTANCE, f"it ended at {pilot.where()}")
    check(pilot.clearance > 0.05, "the robot drove through the wall")
    print(f"  robot: arrived at {pilot.where()}")

    print("\n== The manager shuts the stack down")
    shutdown = ManageLifecycleNodes.Request(command=ManageLifecycleNodes.Request.SHUTDOWN)
    stage.until("the manager is found", manage.service_is_ready)
    check(stage.result("its reply", manage.call_async(shutdown)).success, "SHUTDOWN failed")
    show_log(stage, "SHUTDOWN took")
    nodes = json.loads(stage.lifecycle("status", "--json", *SERVERS, code=1)[0])["nodes"]
    check([node["state"] for node in nodes] == ["finalized"] * len(SERVERS), f"left {nodes}")
    stage.interrupt()
    print("  every server is finalized, and every process exited with 0")
