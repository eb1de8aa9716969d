"""An rclpy node with the few verbs that the scripts beside it need."""

import time

import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.node import Node
from rclpy.parameter import Parameter

PATIENCE = 30.0


class Client(Node):
    def __init__(self, server):
        rclpy.init()
        super().__init__("client")
        self.change_state = self.create_client(ChangeState, f"{server}/change_state")
        self.get_state = self.create_client(GetState, f"{server}/get_state")
        self.setter = self.create_client(
            SetParametersAtomically, f"{server}/set_parameters_atomically"
        )

    def until(self, what, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain until {what}"
            rclpy.spin_once(self, timeout_sec=0.02)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.until("the pause is over", lambda: time.monotonic() > end)

    def wait(self, future):
        self.until("the reply comes", future.done)
        return future.result()

    def call(self, service, **fields):
        assert service.wait_for_service(PATIENCE), f"{service.srv_name} is not there"
        return self.wait(service.call_async(service.srv_type.Request(**fields)))

    def state(self):
        return self.call(self.get_state).current_state.label

    def request(self, *labels):
        for label in labels:
            assert self.call(self.change_state, transition=Transition(label=label)).success, label

    def set(self, **values):
        parameters = [Parameter(name, value=v).to_parameter_msg() for name, v in values.items()]
        return self.call(self.setter, parameters=parameters).result

    def record(self, message_type, topic):
        """The list to which the topic's messages are added, once it has a publisher."""
        messages = []
        subscription = self.create_subscription(message_type, topic, messages.append, 1000)
        self.until(f"{topic} is published", lambda: subscription.get_publisher_count() > 0)
        return messages

    def repeat(self, publisher, message):
        return self.create_timer(0.02, lambda: publisher.publish(message))
