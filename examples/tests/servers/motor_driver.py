"""Drives a running motor_driver, and sees it stop on silence and on an invalid command."""

import math

from client import Client
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage

client = Client("motor_driver")
client.request("configure", "activate")
odometry = client.record(Odometry, "odom")
transforms = client.record(TFMessage, "/tf")


def reach(speed):
    odometry.clear()
    client.until(
        f"the speed is {speed}",
        lambda: odometry and math.isclose(odometry[-1].twist.twist.linear.x, speed),
    )


command = Twist(linear=Vector3(x=0.4))
stream = client.repeat(client.create_publisher(Twist, "cmd_vel", 1), command)
reach(0.4)
client.until("it has gone 10 cm", lambda: odometry[-1].pose.pose.position.x > 0.1)
client.until(
    "/tf says so too",
    lambda: transforms and transforms[-1].transforms[0].transform.translation.x > 0.1,
)

stream.cancel()
reach(0.0)
stream.reset()
reach(0.4)

# With a timeout that cannot pass, only the command itself can stop the wheels.
client.request("deactivate", "cleanup")
assert client.set(command_timeout=3600.0).successful
client.request("configure", "activate")
reach(0.4)
command.angular.z = math.nan
reach(0.0)
assert client.state() == "active"

command.angular.z = 0.0
reach(0.4)
client.request("deactivate")
client.until("the last odometry is a stop", lambda: odometry[-1].twist.twist.linear.x == 0.0)
