"""Walks a Rust node and rclpy's own LifecycleNode the same way, and compares what a client sees.

Each argument is a walk's name, then `,hook=outcome` for each hook that does not succeed.
"""

import sys
import time

import rclpy
from lifecycle_msgs.msg import Transition, TransitionEvent
from lifecycle_msgs.srv import ChangeState, GetAvailableStates, GetAvailableTransitions, GetState
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

STEPS = {
    "shutdown_inactive": ["configure", "shutdown"],
    "shutdown_active": ["configure", "activate", "shutdown"],
}
ALL_STEPS = ["configure", "activate", "deactivate", "cleanup", "shutdown"]
SERVICES = {
    "change_state": ChangeState,
    "get_state": GetState,
    "get_available_states": GetAvailableStates,
    "get_available_transitions": GetAvailableTransitions,
    "get_transition_graph": GetAvailableTransitions,
}


def python_node(name, outcomes):
    def hook(outcome):
        return lambda self, state: getattr(TransitionCallbackReturn, outcome.upper())

    hooks = {f"on_{name}": hook(outcome) for name, outcome in outcomes.items()}
    return type("Scripted", (LifecycleNode,), hooks)(name)


def spin_until(executor, condition, what):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        executor.spin_once(timeout_sec=0.01)


def observe(executor, node, name, steps):
    events = []
    topic = f"/{name}/transition_event"
    node.create_subscription(TransitionEvent, topic, events.append, 100)
    clients = {
        service: node.create_client(kind, f"/{name}/{service}")
        for service, kind in SERVICES.items()
    }
    spin_until(
        executor, lambda: all(client.service_is_ready() for client in clients.values()), name
    )
    spin_until(executor, lambda: node.count_publishers(topic) == 1, topic)
    time.sleep(0.3)

    def call(service, **fields):
        future = clients[service].call_async(SERVICES[service].Request(**fields))
        spin_until(executor, future.done, f"{name}/{service}")
        return future.result()

    qos = node.get_publishers_info_by_topic(topic)[0].qos_profile
    seen = [
        qos.reliability,
        qos.durability,
        call("get_available_states"),
        call("get_transition_graph"),
    ]
    for step in steps:
        available = call("get_available_transitions")
        seen.append(available)
        # An illegal request would end rclpy's node.
        for edge in available.available_transitions:
            if edge.transition.label == step:
                events.clear()
                seen.append(call("change_state", transition=Transition(id=edge.transition.id)))
                seen.append(call("get_state"))
                spin_until(
                    executor, lambda: events and events[-1].goal_state.id < 10, "the last event"
                )
                seen.append([(event.start_state, event.goal_state) for event in events])
    return seen


def main():
    rclpy.init()
    client, executor = rclpy.create_node("client"), SingleThreadedExecutor()
    executor.add_node(client)
    for argument in sys.argv[1:]:
        walk, *outcomes = argument.split(",")
        executor.add_node(python_node(f"python_{walk}", dict(pair.split("=") for pair in outcomes)))
        steps = STEPS.get(walk, ALL_STEPS)
        ours, theirs = (
            observe(executor, client, f"{side}_{walk}", steps) for side in ("rust", "python")
        )
        for our, their in zip(ours, theirs, strict=True):
            assert our == their, f"{walk}: ours is\n{our}\nand rclpy's is\n{their}"
        print("same:", walk)


main()
