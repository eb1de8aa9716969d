"""Ramps a running velocity_smoother up, changes its limits, stops it, and closes its loop."""

from client import Client
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry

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

# Stamped, and in a closed loop with a robot that stands still: every step starts from zero.
stream.cancel()
client.destroy_publisher(commands)
client.request("cleanup")
assert client.set(enable_stamped_cmd_vel=True, feedback="CLOSED_LOOP").successful
client.request("configure", "activate")
for subscription in list(client.subscriptions):
    client.destroy_subscription(subscription)
output = client.record(TwistStamped, "cmd_vel_smoothed")
client.repeat(client.create_publisher(Odometry, "odom", 1), Odometry())
command = TwistStamped(twist=Twist(linear=Vector3(x=2.0)))
client.repeat(client.create_publisher(TwistStamped, "cmd_vel", 1), command)
client.until("it steps", lambda: [out.twist.linear.x for out in output[-10:]] == [0.125] * 10)
