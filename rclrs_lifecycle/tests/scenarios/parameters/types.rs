//! Which values each Rust type takes.

use std::{path::PathBuf, time::Duration};

use rclrs_lifecycle::{prelude::*, ParameterError, ParameterFields, ParameterStruct};

use super::{assert_says, configured, file, Feedback, Limits};
use crate::scripted::{Script, Scripted};

parameter_struct! {
    #[derive(Debug, PartialEq)]
    struct Everything {
        flag: bool = false,
        small: u8 = 1,
        #[parameter(positive)]
        rate: f64 = 20.0,
        unbounded: f64 = 0.0,
        #[parameter(range(..=0.1))]
        narrow: f32 = 0.0,
        timeout: Duration = Duration::from_secs(1),
        frame: String = "odom",
        map: Option<PathBuf> = None,
        #[parameter(range(0.0..))]
        velocity: [f64; 3] = [1.0; 3],
        plugins: Vec<String> = ["GridBased"],
        bytes: Vec<u8> = vec![1],
        modes: Vec<Feedback> = vec![],
        r#type: i64 = 0,
    }
}

fn read(lines: &str) -> Result<Everything> {
    configured(NodeOptions::new("node").parameter_yaml(file(lines)))
}

#[test]
fn each_type_takes_its_values() -> Result {
    let read = read(
        "flag: yes\nsmall: 0xff\nrate: 5\nunbounded: -.inf\nnarrow: 0.1\ntimeout: 1e-3\nframe: '1'\nmap: a.pgm\n\
         velocity: [0.5, 0, 2.5]\nplugins: []\nbytes: [0, 255]\nmodes: [CLOSED_LOOP]\ntype: -3",
    )?;
    let expected = Everything {
        flag: true,
        small: 255,
        rate: 5.0,
        unbounded: f64::NEG_INFINITY,
        narrow: 0.1,
        timeout: Duration::from_millis(1),
        frame: "1".into(),
        map: Some("a.pgm".into()),
        velocity: [0.5, 0.0, 2.5],
        plugins: vec![],
        bytes: vec![0, 255],
        modes: vec![Feedback::Closed],
        r#type: -3,
    };
    assert_eq!(read, expected);
    Ok(())
}

#[test]
fn a_bad_value_fails_configure_with_its_key_value_place_and_what_was_expected() {
    for (line, value, expected) in [
        (
            r#"flag: "true""#,
            r#""true", which its quotes make text"#,
            "true or false",
        ),
        ("flag: 1", "1", "true or false"),
        ("small: 256", "256", "an unsigned 8-bit whole number"),
        ("type: 2.0", "2.0", "a signed 64-bit whole number"),
        ("rate: 0", "0.0", "finite and above 0"),
        ("rate: .inf", "inf", "finite and above 0"),
        ("rate: 0,5", r#""0,5""#, "a number"),
        ("rate:", "empty", "a number"),
        ("rate: []", "[]", "a number"),
        ("unbounded: .nan", "NaN", "a number"),
        ("narrow: -1e39", "-1e39", "fits in 32 bits"),
        ("timeout: -1", "-1", "not negative"),
        ("frame: y", "true", "put it in quotes"),
        ("velocity: [1, 2]", "[1, 2]", "a list of 3 items"),
        ("velocity: [1, -2, 3]", "[1.0, -2.0, 3.0]", "at least 0.0"),
        ("velocity: [1, .nan, 3]", "[1.0, NaN, 3.0]", "each a number"),
        (
            "velocity: '[1, 2, 3]'",
            r#""[1, 2, 3]""#,
            "a list of 3 items",
        ),
        (
            "velocity: [[1, 2, 3]]",
            "a list that holds lists",
            "a list of 3 items",
        ),
        ("plugins: [x, y]", "a list of mixed types", "each item text"),
        ("modes: [closed_loop]", r#"["closed_loop"]"#, "CLOSED_LOOP"),
    ] {
        let key = line.split(':').next().unwrap();
        assert_says(
            read(line),
            &[&format!("{key} is {value}"), "(parameter_yaml:3)", expected],
        );
    }
}

#[test]
fn a_default_is_checked_like_any_other_value() -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        assert_says(
            ctx.declare_parameter("a".range(0..=5), 6),
            &["a is 6 (its default)"],
        );
        assert_says(
            ctx.declare_parameter("b", f64::NAN),
            &["b is NaN (its default)"],
        );
        Ok(())
    });
    let mut ros = MockExecutor::new();
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    Ok(ros.bring_up(&node)?)
}

#[test]
fn numbers_that_the_ros2_tool_sends_as_text_are_numbers() -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.declare_parameters::<Everything>("").map(drop)
    });
    let mut ros = MockExecutor::new();
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    ros.bring_up(&node)?;
    for (name, sent, held) in [
        ("rate", "1e-3".into(), 0.001.into()),
        ("velocity", "[0.5, 0, 2.5]".into(), [0.5, 0.0, 2.5].into()),
        (
            "velocity",
            ["1e1", "1e2", "1e3"].into(),
            [1e1, 1e2, 1e3].into(),
        ),
        ("frame", "1e-3".into(), "1e-3".into()),
        (
            "plugins",
            ParameterValue::BoolArray(vec![]),
            ParameterValue::StringArray(vec![]),
        ),
    ] {
        ros.set_parameter(&node, name, sent)?;
        assert_eq!(ros.get_parameter(&node, name), held);
    }
    Ok(())
}

#[test]
fn structs_nest_and_each_is_validated() -> Result {
    #[derive(Clone, Debug)]
    struct Drive(Limits, f64);
    impl ParameterStruct for Drive {
        fn read(fields: &mut ParameterFields) -> Result<Self, ParameterError> {
            Ok(Self(fields.nested("linear")?, fields.required("radius")?))
        }
    }
    let read = |lines| configured::<Drive>(NodeOptions::new("node").parameter_yaml(file(lines)));
    let Drive(linear, radius) = read("radius: 2\nlinear:\n  max: 1")?;
    assert_eq!((linear.max, radius), (1.0, 2.0));
    assert_says(read("linear.max: 1"), &["radius is required"]);
    assert_says(read("linear.min: 1"), &["linear: min 1 is above max 0.5"]);
    Ok(())
}
