use super::*;
use crate::support::poll;

#[test]
fn it_walks_a_node_from_any_state_and_runs_each_hook_once() {
    let robot = Robot::new();
    let python = robot.rclpy(&["camera"]);
    for state in ["active", "Active", "unconfigured", "inactive", "finalized"] {
        let run = robot.run(&format!("set camera {state} --timeout 20"));
        assert!(
            run.code == 0 && run.has(&format!("/camera is {}", state.to_lowercase())),
            "{run:?}"
        );
    }
    python.expect_output("hook camera shutdown");
    let output = python.output();
    let hooks = Vec::from_iter(
        output
            .lines()
            .filter_map(|line| line.strip_prefix("hook camera ")),
    );
    assert_eq!(
        hooks,
        [
            "configure",
            "activate",
            "deactivate",
            "cleanup",
            "configure",
            "cleanup",
            "shutdown"
        ]
    );
    let run = robot.run("set camera active --timeout 20");
    assert!(
        run.code == 1 && run.err.contains("it is finalized"),
        "{run:?}"
    );
}

#[test]
fn a_failure_is_told_with_the_reason_of_the_node() {
    let robot = Robot::new();
    robot.rust("lidar", Script::Refuse("no device"));
    let run = robot.run("set lidar active --timeout 20");
    assert!(
        run.code == 1 && run.err.contains("failed to configure") && run.err.contains("no device"),
        "{run:?}"
    );
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let robot = Robot::new();
    robot.rust("driver", Script::Succeed);
    let run = robot.run("set drievr active --timeout 3");
    assert!(
        run.code == 1 && run.err.contains("did you mean /driver?"),
        "{run:?}"
    );
}

#[test]
fn nothing_is_sent_to_a_name_that_two_nodes_share() {
    let robot = Robot::new();
    let node = robot.rust("driver", Script::Succeed);
    let _python = robot.rclpy(&["driver"]);
    let sees_both = || {
        robot
            .run("set driver unconfigured")
            .err
            .contains("2 nodes")
            .then_some(())
    };
    poll(PATIENCE, sees_both).expect("the namesake was never found");
    let run = robot.run("set driver active --timeout 20");
    assert!(
        run.code == 1 && run.err.contains("2 nodes are called /driver"),
        "{run:?}"
    );
    assert_eq!(node.state(), State::Unconfigured);
}

#[test]
fn a_hook_that_hangs_ends_at_the_deadline_or_at_a_signal() {
    let robot = Robot::new();
    robot.rust("arm", Script::Hang);
    let mut set = Process::spawn(&mut robot.tool("set arm active --timeout 20"));
    set.expect_output("configuring");
    set.signal("INT");
    assert_eq!(set.wait().code(), Some(130));
    let run = robot.run("set arm active --timeout 20 --transition-timeout 1");
    assert!(
        run.code == 1 && run.err.contains("did not end within"),
        "{run:?}"
    );
}
