use serde_json::{json, Value};

use super::*;

#[test]
fn it_shows_the_state_bond_and_failure_of_nodes_in_any_language() {
    let robot = Robot::new();
    robot.started("driver", Script::Succeed);
    robot.started(
        NodeOptions::new("lidar").namespace("front"),
        Script::Refuse("no device"),
    );
    let _python = robot.rclpy(&["camera,from=active", "arm,from=inactive"]);
    let table = [
        "NODE STATE BOND LAST FAILURE",
        "/arm inactive - -",
        "/camera active none -",
        "/driver active unwatched -",
        "/front/lidar unconfigured - on_configure: no device",
    ];
    let run = robot.expect("status", &table);
    assert_eq!((run.code, run.out.lines().count()), (1, table.len()));

    let run = robot.run("status driver /camera --timeout 20");
    assert_eq!((run.code, run.out.lines().count()), (0, 3), "{run:?}");
    let run = robot.run("status --json lidar --timeout 20 --ros-args -r __ns:=/front");
    let failure = json!({"kind": "failed", "reason": "on_configure: no device", "count": 1, "recovered": false});
    let lidar = json!({"name": "/front/lidar", "state": "unconfigured", "copies": 1, "bond": null, "managers": [], "failure": failure});
    assert_eq!(
        serde_json::from_str::<Value>(&run.out).unwrap(),
        json!({"all_active": false, "complete": true, "nodes": [lidar]})
    );
}

#[test]
fn what_the_middleware_logs_stays_out_of_the_report() {
    let robot = Robot::new();
    let mut command = robot.tool("status --json --timeout 0.3");
    for name in ["FASTRTPS", "FASTDDS"] {
        command.env(format!("{name}_DEFAULT_PROFILES_FILE"), "/no/such/file.xml");
    }
    let run = super::finish(&mut command);
    assert!(serde_json::from_str::<Value>(&run.out).is_ok(), "{run:?}");
    assert!(run.dds_log.contains("XMLPARSER"), "{run:?}");
}

#[test]
fn finding_no_node_is_not_success() {
    let run = Robot::new().run("status --timeout 0.3");
    assert!(
        run.code == 1 && run.err.contains("no lifecycle node found"),
        "{run:?}"
    );
}

#[test]
fn run_after_run_sees_every_process() {
    let robot = Robot::new();
    robot.started("driver", Script::Succeed);
    let _python = ["a,from=active", "b,from=active", "c"].map(|node| robot.rclpy(&[node]));
    robot.expect("status", &["/a", "/b", "/c", "/driver"]);
    let runs = [(); 8].map(|()| robot.run("status --timeout 20"));
    // A process that the machine leaves unscheduled as the tool starts cannot be seen.
    let whole = runs
        .iter()
        .filter(|run| (run.code, run.out.lines().count()) == (1, 5));
    assert!(whole.count() >= 7, "{runs:#?}");
    let is_sound = |run: &Run| matches!(run.code, 0 | 1) && run.out.lines().count() <= 5;
    assert!(runs.iter().all(is_sound), "{runs:#?}");
}

#[test]
fn a_node_that_its_manager_is_missing_is_listed_as_gone() {
    let robot = Robot::new();
    robot.rust("driver", Script::Succeed);
    let python = robot.rclpy(&["camera,bond"]);
    let _manager = robot.manager("driver,camera");
    assert_eq!(
        robot
            .expect(
                "status",
                &["/camera active bonded", "/driver active bonded"]
            )
            .code,
        0
    );
    python.signal("KILL");
    assert_eq!(robot.expect("status", &["/camera gone"]).code, 1);
}

#[test]
fn two_active_nodes_of_one_name_are_not_success() {
    let robot = Robot::new();
    robot.started("driver", Script::Succeed);
    let _python = robot.rclpy(&["driver,from=active"]);
    assert_eq!(
        robot
            .expect("status", &["/driver active (2 of this name)"])
            .code,
        1
    );
}

#[test]
fn it_can_wait_for_a_node_to_appear_and_become_active() {
    let robot = Robot::new();
    let mut status = Process::spawn(&mut robot.tool("status late --wait 60 --timeout 0.1"));
    let _python = robot.rclpy(&["late"]);
    assert_eq!(robot.run("set late active --timeout 20").code, 0);
    assert!(status.wait().success());
}

#[test]
fn a_reason_cannot_steer_the_terminal() {
    const REASON: &str = "a\n\u{1b}[2J\u{9b}\u{202e}";
    let robot = Robot::new();
    robot.started("driver", Script::Refuse(REASON));
    robot.expect(
        "status",
        &[r"/driver unconfigured - on_configure: a\n\u{1b}[2J\u{9b}\u{202e}"],
    );
    for arguments in [
        "status",
        "status --json",
        "doctor",
        "set driver active",
        "watch --duration 2",
    ] {
        let run = robot.run(arguments);
        assert!(
            !format!("{}{}", run.out, run.err).contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{run:?}"
        );
    }
    let all: Value = serde_json::from_str(&robot.run("status --json --timeout 20").out).unwrap();
    assert_eq!(
        all["nodes"][0]["failure"]["reason"],
        format!("on_configure: {REASON}")
    );
}

#[test]
fn a_process_that_discovery_cannot_reach_is_not_success() {
    let robot = Robot::new();
    robot.started("driver", Script::Succeed);
    // The discovery port of the domain's 41st participant.
    let port = 7410 + 250 * robot.domain.id as u16 + 2 * 40;
    let _process = std::net::UdpSocket::bind(("127.0.0.1", port)).unwrap();
    let run = robot.expect("status", &["/driver active"]);
    assert!(
        run.code == 1 && run.err.contains("reaches 32 processes"),
        "{run:?}"
    );
    assert_eq!(robot.run("status driver --timeout 20").code, 0);
}

#[test]
fn colour_is_for_terminals_alone() {
    let robot = Robot::new();
    robot.started("driver", Script::Succeed);
    let piped = robot.expect("status driver", &["/driver active"]);
    let mut terminal = robot.domain.command("python3");
    terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]);
    terminal.args([env!("CARGO_BIN_EXE_lifecycle"), "status", "driver"]);
    let shown = finish(
        terminal
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR"),
    );
    assert!(
        shown.out.contains("\u{1b}[") && !piped.out.contains('\u{1b}'),
        "{shown:?} {piped:?}"
    );
}
