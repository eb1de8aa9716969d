use rclrs_lifecycle::ros_env::{
    lifecycle_msgs::srv::GetState,
    std_msgs::msg::{Bool, Empty},
};

use super::*;

#[test]
fn it_tells_apart_the_ways_of_not_being_up() {
    let robot = Robot::new();
    robot.started("well", Script::Succeed);
    robot.rust("waiting", Script::Succeed);
    robot.started("lidar", Script::Refuse("no device"));
    robot.started("buggy", Script::Panic);
    robot.started("arm", Script::Hang);
    let _python = robot.rclpy(&["over,from=finalized"]);
    let _plain = robot.runtime.add_plain_node("plain").unwrap();
    let mute = robot.runtime.add_plain_node("mute").unwrap();
    let _deaf = mute
        .create_service::<GetState>("~/get_state", |_, _| {})
        .unwrap();
    let run = robot.expect(
        "doctor well waiting lidar buggy arm over plain mute lidr other/well --timeout 1",
        &[
            "/well: fine",
            "/waiting: idle",
            "next: run `lifecycle set /waiting active`",
            "/lidar: refused",
            "it says: on_configure: no device",
            "/buggy: failed",
            "/arm: stuck: it has been configuring",
            "/over: finalized",
            "/plain: unmanaged",
            "/mute: silent",
            "/lidr: gone",
            "next: /lidar exists: check the spelling",
            "next: /well exists: check the namespace",
        ],
    );
    assert_eq!(run.code, 1);
    let environment = format!(
        "ROS 2 {}, {}, domain {}",
        env!("ROS_DISTRO"),
        robot.runtime.middleware(),
        robot.domain.id
    );
    assert!(
        run.has(&environment) && environment.contains("rmw_"),
        "{run:?}"
    );
    assert_eq!(robot.run("doctor well --timeout 20").code, 0);
}

#[test]
fn an_empty_graph_is_a_finding() {
    let run = Robot::new().run("doctor --timeout 0.3");
    assert!(
        run.code == 1 && run.has("graph: empty: no node of any kind"),
        "{run:?}"
    );
}

#[test]
fn the_manager_speaks_for_a_python_node_that_failed() {
    let robot = Robot::new();
    let _python = robot.rclpy(&["camera,error=configure"]);
    let _manager = robot.manager("camera");
    robot.expect(
        "doctor",
        &[
            "/camera: failed",
            "its manager says: /camera failed to configure",
        ],
    );
}

#[test]
fn it_finds_a_bond_in_the_wrong_namespace() {
    let robot = Robot::new();
    robot.rust(
        NodeOptions::new("driver").remap("bond", "/robot1/bond"),
        Script::Succeed,
    );
    let _manager = robot.manager("driver");
    robot.expect("doctor", &["/driver: misplaced bond: it sends heartbeats on /robot1/bond, but /lifecycle_manager listens on /bond"]);
}

#[test]
fn it_finds_duplicate_names_and_endpoints_that_cannot_match() {
    let robot = Robot::new();
    robot.started("driver", Script::Succeed);
    robot.started("bystander", Script::Succeed);
    let _python = robot.rclpy(&["driver,from=active"]);
    let [from, to] = ["from", "to"].map(|name| robot.runtime.add_plain_node(name).unwrap());
    let _publishers = ["scan".best_effort(), "map".reliable(), "matched".reliable()]
        .map(|topic| from.create_publisher::<Empty>(topic).unwrap());
    let _subscriptions = [
        "scan".reliable(),
        "map".transient_local(),
        "matched".best_effort(),
    ]
    .map(|topic| to.create_subscription(topic, |_: Empty| {}).unwrap());
    // One process cannot have two types on a topic.
    let other = robot.domain.runtime();
    let third = other.add_plain_node("third").unwrap();
    let _commands = (
        from.create_publisher::<Empty>("command").unwrap(),
        third.create_subscription("command", |_: Bool| {}).unwrap(),
    );
    let run = robot.expect(
        "doctor",
        &[
            "/driver: duplicate: 2 nodes",
            "/scan: QoS mismatch: nothing that /from publishes reaches /to",
            "next: reliability",
            "/map: QoS mismatch",
            "next: durability",
            "/command: type mismatch",
        ],
    );
    assert!(
        run.code == 1 && !run.has("/matched") && !run.has("/driver: fine"),
        "{run:?}"
    );
    assert_eq!(robot.run("doctor bystander --timeout 20").code, 0);
}
