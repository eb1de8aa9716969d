use super::*;

#[test]
fn it_follows_nodes_that_appear_later_and_their_bonds() {
    let robot = Robot::new();
    let mut watch = Process::spawn(&mut robot.tool("watch"));
    watch.expect_output("watching");
    robot.rust("driver", Script::Succeed);
    let python = robot.rclpy(&["camera,bond,slow=configure"]);
    watch.expect_output("/driver  is unconfigured");
    watch.expect_output("/camera  is unconfigured");

    let _manager = robot.manager("driver,camera");
    for line in [
        "/driver  unconfigured -> configuring",
        "/camera  configuring -> inactive: done after ",
        "/driver  activating -> active: done after ",
        "/driver  bonded",
        "/camera  bonded",
    ] {
        watch.expect_output(line);
    }
    python.signal("KILL");
    for line in [
        "/camera  bond broken",
        "/camera  does not answer",
        "/driver  bond ended",
        "/driver  deactivating -> inactive",
    ] {
        watch.expect_output(line);
    }
    watch.signal("INT");
    assert!(watch.wait().success());
}

#[test]
fn it_gives_the_reason_for_a_failure_and_only_for_the_named_nodes() {
    let robot = Robot::new();
    robot.started("other", Script::Succeed);
    robot.rust("lidar", Script::Refuse("no device"));
    let watch = Process::spawn(&mut robot.tool("watch lidar"));
    watch.expect_output("/lidar  is unconfigured");
    assert_eq!(robot.run("set lidar active --timeout 20").code, 1);
    watch.expect_output("configuring -> unconfigured: failed");
    watch.expect_output("reason: on_configure: no device");
    assert!(!watch.output().contains("/other"));
}
