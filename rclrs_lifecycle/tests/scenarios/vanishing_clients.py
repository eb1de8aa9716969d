"""Calls /reset from many short-lived clients, most of which do not stay for the response."""

import rclpy
from std_srvs.srv import Trigger

rclpy.init()
node = rclpy.create_node("vanishing_clients")
for index in range(101):
    client = node.create_client(Trigger, "reset")
    assert client.wait_for_service(timeout_sec=30)
    response = client.call_async(Trigger.Request())
    if index % 10 == 9:
        rclpy.spin_until_future_complete(node, response, timeout_sec=30)
        assert response.result().success
    node.destroy_client(client)
