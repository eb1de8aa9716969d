"""Compares what rclpy reads from some arguments with what a Rust node that was given them holds.

The arguments are the nodes' full names, then `--ros-args` and the rest.
"""

import sys

import rclpy
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python

OURS_ONLY = {"autostart_node", "bond_heartbeat_period", "stall_timeout"}


def call(node, service, name, request):
    client = node.create_client(service, name)
    assert client.wait_for_service(30), name
    future = client.call_async(request)
    rclpy.spin_until_future_complete(node, future, timeout_sec=30)
    return future.result()


def describe(value):
    """Tells 1 from 1.0 and True, and finds NaN equal to itself."""
    return value.type, repr(parameter_value_to_python(value))


def main():
    split = sys.argv.index("--ros-args")
    rclpy.init(args=[])
    for full_name in sys.argv[1:split]:
        namespace, name = full_name.rsplit("/", 1)
        node = Node(
            name,
            namespace=namespace,
            cli_args=sys.argv[split:],
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=False,
        )
        theirs = {
            key: describe(parameter.get_parameter_value())
            for key, parameter in node.get_parameters_by_prefix("").items()
            if key != "start_type_description_service"
        }
        listed = call(node, ListParameters, "~/list_parameters", ListParameters.Request())
        names = [key for key in listed.result.names if key not in OURS_ONLY]
        got = call(node, GetParameters, "~/get_parameters", GetParameters.Request(names=names))
        ours = dict(zip(names, map(describe, got.values), strict=True))
        assert ours == theirs, (full_name, sorted(set(ours.items()) ^ set(theirs.items())))
        print(f"same: {full_name}")


main()
