"""Ramps a running velocity_smoother up, changes its limits, and deactivates it on the move."""

from client import Client
from geometry_msgs.msg import Twist, Vector3

client = Client("velocity_smoother")
client.request("configure", "activate")
output = client.record(Twist, "cmd_vel_smoothed")


def reach(speed):
    client.until(f"the speed is {speed}", lambda: output and output[-1].linear.x == speed)


commands = client.create_publisher(Twist, "cmd_vel", 1)
stream = client.repeat(commands, Twist(linear=Vector3(x=2.0)))
reach(0.5)
assert {twist.linear.x for twist in output} <= {0.125, 0.25, 0.375, 0.5}, output

refusal = client.set(max_velocity=[-1.0, 0.0, 2.5])
assert not refusal.successful and "max_velocity" in refusal.reason, refusal
assert client.set(max_velocity=[1.0, 0.0, 2.5]).successful
reach(1.0)

stream.cancel()
reach(0.0)
stream.reset()
reach(1.0)

client.request("deactivate")
reach(0.0)
output.clear()
client.pause(0.3)
assert not output, output
