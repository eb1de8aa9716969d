//! Parameter files and arguments.

use std::path::PathBuf;

use rclrs_lifecycle::prelude::*;

use super::{assert_says, configured, file, Limits};
use crate::{
    scripted::{Script, Scripted},
    support::{Domain, Process, PATIENCE},
};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios/parameters");

fn saved(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, content).unwrap();
    path
}

fn max_with(arguments: &[&str]) -> Result<f64> {
    let options = NodeOptions::new("node").arguments(arguments.iter().copied());
    Ok(configured::<Limits>(options)?.max)
}

#[test]
fn files_and_arguments_are_read_as_rclpy_reads_them() -> Result {
    let nodes = [
        "/planner",
        "/fleet/planner",
        "/fleet/robot/planner",
        "/fleet/robot/other",
        "/robot/arm/planner",
    ];
    let mut arguments = vec!["--ros-args".to_owned()];
    for name in ["scalars", "names", "later"] {
        arguments.extend(["--params-file".into(), format!("{HERE}/files/{name}.yaml")]);
    }
    for rule in [
        "a.b:=1e-3",
        "list:=[on, off]",
        "text:='7'",
        "url:=x://y:=z",
        "twice:=3",
    ] {
        arguments.extend(["-p".into(), rule.into()]);
    }
    let domain = Domain::claim();
    let runtime = domain.runtime_with(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    for node in nodes {
        let (namespace, name) = node.rsplit_once('/').unwrap();
        runtime.add_node::<Scripted>(Script::default().options(name).namespace(namespace))?;
    }
    let mut command = domain.command("python3");
    command
        .arg(format!("{HERE}/rclpy_reading.py"))
        .args(nodes)
        .args(arguments);
    let mut rclpy = Process::spawn(&mut command);
    assert!(rclpy.wait_for(PATIENCE * 2).success());
    assert_eq!(rclpy.output().matches("same: ").count(), nodes.len());
    Ok(())
}

#[test]
fn later_wins_whatever_names_the_node() -> Result {
    let own = saved("own.yaml", file("max: 1"));
    let any = saved("any.yaml", "/**: {ros__parameters: {max: 1.5}}");
    let own = ["--params-file", own.to_str().unwrap()];
    let any = ["--params-file", any.to_str().unwrap()];
    let (rule, named) = (["-p", "max:=2"], ["--param", "node:max:=0.25"]);
    for (order, last) in [
        ([any, own, rule], 2.0),
        ([rule, own, any], 1.5),
        ([any, rule, own], 1.0),
        ([own, any, named], 0.25),
    ] {
        assert_eq!(
            max_with(&[&["--ros-args"], order.as_flattened()].concat())?,
            last
        );
    }
    Ok(())
}

#[test]
fn only_ros_arguments_for_this_node_count() -> Result {
    assert_eq!(
        max_with(&["-p", "max:=1", "--ros-args", "--", "-p", "max:=1"])?,
        0.5
    );
    assert_eq!(
        max_with(&["--ros-args", "--", "x", "--ros-args", "-p", "max:=1"])?,
        1.0
    );
    assert_eq!(max_with(&["--ros-args", "-p", "other:max:=1"])?, 0.5);
    Ok(())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() -> Result {
    let clean = file("# 45°\nmax: 1.5");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let forms: [Vec<u8>; 7] = [
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        clean.trim_end().into(),
        format!("%YAML 1.1\n---\n\n{}...\n", clean.replace('\n', " \t\n")).into(),
        format!("idle:\n  ros__parameters:\nother:\n  ros__parameters: {{odd: [[1], a]}}\n{clean}")
            .into(),
    ];
    for form in forms {
        let options = NodeOptions::new("node").parameter_file(saved("saved.yaml", &form));
        assert_eq!(
            configured::<Limits>(options)?.max,
            1.5,
            "{}",
            form.escape_ascii()
        );
    }
    Ok(())
}

#[test]
fn a_malformed_file_stops_the_start_and_names_the_line() {
    let many: String = (0..=100_000).map(|n| format!("p{n}: 1\n")).collect();
    for (text, expected) in [
        (
            "node:\n  ros_parameters:\n    max: 1".into(),
            ":3: found a value at /node/ros_parameters/max",
        ),
        (
            "node:\nros__parameters:\n  max: 1".into(),
            ":2: `ros__parameters:` must be indented",
        ),
        (
            "my-node:\n  ros__parameters:\n    max: 1".into(),
            ":2: /my-node is not a node's name",
        ),
        ("node:\n\tros__parameters:".into(), "indent with spaces"),
        ("- node".into(), ":1: found a value at the top"),
        (file("max:1"), ":3: found a value at /node/ros__parameters"),
        (file("max: [1\nmin: 0"), ":4: not YAML"),
        (
            file("min: &a 1\nmax: *a"),
            ":4: ROS does not support YAML aliases",
        ),
        (file("[a]: 1"), ":3: a key must be a name"),
        (
            file(&format!("max: {}", "[".repeat(100_000))),
            "nested more than 64 deep",
        ),
        (
            file(&format!("? {}\n: 1", "a".repeat(2000))),
            "a name may have 1024 bytes",
        ),
        (file(&many), "may hold 100000 parameters"),
        (" ".repeat(17 << 20), "may hold 16 MiB"),
    ] {
        assert_says(
            configured::<Limits>(NodeOptions::new("node").parameter_yaml(text)),
            &[expected],
        );
    }
}

#[test]
fn a_malformed_argument_stops_the_start_and_is_quoted() {
    for (arguments, expected) in [
        (&["-p"][..], "-p: expected name:=value"),
        (&["-p", "max=1"], "-p max=1: expected name:=value"),
        (&["-p", "max:="], "-p max:=: the value is empty"),
        (&["-p", "max:=[1"], "-p max:=[1: not YAML"),
        (
            &["--params-file", "no/such.yaml"],
            "cannot read parameter file no/such.yaml",
        ),
        (
            &["-p", "use_sim_time:='true'"],
            r#"use_sim_time is "true", which its quotes make text (given with -p)"#,
        ),
    ] {
        assert_says(
            max_with(&[&["--ros-args"], arguments].concat()),
            &[expected],
        );
    }
}

#[test]
fn a_file_that_would_leave_defaults_by_mistake_is_pointed_out() -> Result {
    for (text, warning) in [
        (file("max: 1"), "the parameters for /node (parameter_yaml:3) do not apply, since this node is /robot1/node"),
        (String::new(), "parameter_yaml holds no parameters"),
        ("/**: {ros__parameters: {max\u{a0}: 1}}".into(), r"max\u{a0} (parameter_yaml:1) has no effect"),
    ] {
        let mut ros = MockExecutor::new();
        let options = Script::default().options("node").namespace("robot1");
        let node = ros.add_node::<Scripted>(options.parameter_yaml(text))?;
        ros.bring_up(&node)?;
        let logs = ros.logs();
        assert_eq!(logs.iter().filter(|line| line.text.contains(warning)).count(), 1, "{logs:#?}");
    }
    Ok(())
}

#[test]
fn no_damage_to_a_file_causes_a_panic_or_an_unexplained_error() {
    let sample = std::fs::read(format!("{HERE}/files/scalars.yaml")).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut bytes = sample[..random.usize(1..=sample.len())].to_vec();
        for _ in 0..random.usize(..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = *random.choice(b"[]{}:,-&*!|>'\"\\#%?\t\n \0\xff").unwrap();
        }
        let options = NodeOptions::new("node").parameter_file(saved("damaged.yaml", bytes));
        if let Err(error) = configured::<Limits>(options) {
            assert!(format!("{error:#}").contains("damaged.yaml:"), "{error:#}");
        }
    }
}
