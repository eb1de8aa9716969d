//! The manager's parameters, topics and side of the bond.

use rclrs_lifecycle::{
    rclrs::IntoPrimitiveOptions,
    ros_env::{
        bond::msg::Status, nav2_msgs::srv::ManageLifecycleNodes_Request, std_msgs::msg::Bool,
    },
};
use rclrs_lifecycle_manager::reconciler::Command;

use super::Stack;
use crate::support::{Inbox, PATIENCE};

#[test]
fn bad_parameters_are_refused_at_start_with_the_cause() {
    let stack = Stack::new();
    let two = "node_names:=[a, b]";
    let cases: [(&[&str], &str); 8] = [
        (&[], "node_names is missing or empty"),
        (&["node_names:=[a, /a]"], "node_names lists /a twice"),
        (
            &[two, "dependencies.a:=[b]", "dependencies.b:=[a]"],
            "cycle: /a needs /b needs /a",
        ),
        (
            &[two, "dependencies.a:=[c]"],
            "dependencies.a names /c, which is not in node_names",
        ),
        (
            &[two, "dependencies.c:=[a]"],
            "dependencies names /c, which is not in node_names",
        ),
        (
            &[two, "dependencies:=[a]"],
            "dependencies must hold a list for each node",
        ),
        (&[two, "bond_timeout:=-1.0"], "bond_timeout is -1"),
        (&[two, "autostart:=soon"], "autostart"),
    ];
    for (parameters, cause) in cases {
        let mut manager = stack.manager(parameters);
        assert_eq!(manager.wait().code(), Some(1), "{parameters:?}");
        assert!(manager.output().contains(cause), "{parameters:?}");
    }
}

#[test]
fn a_parameter_file_works_under_the_name_and_namespace_that_launch_gives() {
    let stack = Stack::new();
    let nodes = stack.rclpy(&["/robot/planner", "/base/motor"]);
    let file = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/programs/manager/parameters.yaml"
    );
    let _manager = stack.manager_with(&[
        "-r",
        "__node:=navigation",
        "-r",
        "__ns:=/robot",
        "--params-file",
        file,
    ]);
    stack.expect_hooks(
        &nodes,
        &[
            "motor configure",
            "planner configure",
            "motor activate",
            "planner activate",
        ],
    );
    let status = stack.expect_diagnostics("Managed nodes are active");
    assert_eq!(
        (status.level, &*status.name, &*status.hardware_id),
        (0, "navigation: Nav2 Health", "Nav2")
    );
    assert_eq!(
        (&*status.values[0].key, &*status.values[0].value),
        ("/base/motor", "active, no bond")
    );
}

#[test]
fn managed_nodes_activated_is_latched_and_an_unknown_command_changes_nothing() {
    let stack = Stack::new();
    let _node = stack.rclpy(&["a"]);
    let _manager = stack.manager(&["node_names:=[a]"]);
    assert!(stack.command(Command::Startup));
    let topic = "lifecycle_manager/managed_nodes_activated"
        .keep_last(10)
        .transient_local();
    let activated = Inbox::<Bool>::new(&stack.peer, topic);
    assert_eq!(activated.next(1), [Bool { data: true }]);

    let unknown = stack
        .manage_nodes
        .call(ManageLifecycleNodes_Request { command: 7 }, PATIENCE);
    assert!(!unknown.wait().unwrap().success);
    assert!(stack.is_active());
    assert!(stack.command(Command::Pause));
    assert_eq!(activated.next(1), [Bool { data: false }]);
}

#[test]
fn each_bond_topic_has_one_subscription_and_every_bond_is_answered_but_never_ended() {
    let stack = Stack::new();
    let _nodes = stack.rclpy(&["a,bond", "b,bond", "/other/a,bond"]);
    let mut manager = stack.manager(&["node_names:=[a, b, /other/a]"]);
    assert!(stack.command(Command::Startup));
    let from_manager = |status: &Status| status.instance_id.starts_with("lifecycle_manager-");
    let inboxes = [("/bond", "b"), ("/other/bond", "a")].map(|(topic, id)| {
        let inbox = Inbox::<Status>::new(&stack.peer, topic);
        inbox.until(|status| from_manager(status) && status.id == id);
        let subscriptions = stack.peer.graph().subscriptions(topic).unwrap();
        assert_eq!(
            subscriptions
                .iter()
                .filter(|endpoint| endpoint.node != "/peer")
                .count(),
            1
        );
        inbox
    });
    manager.signal("INT");
    manager.wait();
    assert!(inboxes
        .iter()
        .flat_map(Inbox::take_settled)
        .all(|status| status.active));
}
