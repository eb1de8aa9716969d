//! What a change at run time does in each state.

use rclrs_lifecycle::{prelude::*, ros_env::rcl_interfaces::srv};

use super::{assert_says, file, limited, message, Services};
use crate::{
    ros::Ros,
    scripted::{Script, Scripted},
    support::{PATIENCE, QUIET},
};

on_both![
    a_value_set_at_run_time_survives_cleanup,
    while_unconfigured_any_value_is_kept_and_checked_at_configure,
    a_configured_node_refuses_what_is_wrong_and_says_why,
    an_atomic_change_is_judged_and_made_as_a_whole,
    a_check_across_parameters_judges_changes_and_configure,
    a_failing_change_callback_is_a_fault_and_takes_the_change_back,
    a_panicking_check_is_a_fault_and_still_answers,
    what_on_activate_declares_can_be_corrected_while_inactive,
    during_a_hook_reads_are_answered_and_changes_wait,
    a_key_meant_for_the_node_that_it_ignores_gets_one_warning,
];

fn a_value_set_at_run_time_survives_cleanup(ros: &mut Ros) -> Result {
    let script = limited();
    let options = script.options("node").parameter("limits.max", 0.75);
    let (node, remote) = script.start_with(ros, options, State::Inactive);
    let services = Services::of(&node, &ros.peer);
    services.set("limits.max", 1)?;
    assert_eq!(
        script.take_journal(),
        ["0..1"],
        "before the reply, while Inactive"
    );
    services.set("limits.max", 1.0)?;
    assert!(script.journal().is_empty(), "the same value is no change");

    remote.walk_to(State::Unconfigured);
    remote.walk_to(State::Active);
    assert!(script.take_journal().contains(&"0..1".into()));
    assert_eq!(services.get("limits.max"), 1.0.into());
    services.set("limits.min", 0.25)?;
    assert_eq!(script.journal(), ["0.25..1"], "the first callback is gone");
    Ok(())
}

fn while_unconfigured_any_value_is_kept_and_checked_at_configure(ros: &mut Ros) -> Result {
    let script = limited();
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    let services = Services::of(&node, &ros.peer);
    services.set("limits.wheels", 4)?;
    services.set("limits.max", "fast")?;
    assert_eq!(services.get("limits.max"), "fast".into());
    assert_says(
        node.request_transition(Transition::Configure).wait(),
        &[r#"limits.max is "fast" (set at run time); expected a number"#],
    );

    services.set("limits.max", ParameterValue::NotSet)?;
    remote.walk_to(State::Inactive);
    assert_eq!(services.get("limits.max"), 0.5.into());
    assert_eq!(services.get("limits.wheels"), 4.into());
    Ok(())
}

fn a_configured_node_refuses_what_is_wrong_and_says_why(ros: &mut Ros) -> Result {
    let script = limited();
    let (node, _) = script.start_in(ros, State::Active);
    let services = Services::of(&node, &ros.peer);
    let mut untyped = message("limits.max", 1.0);
    untyped.value.type_ = 77;
    let (parameters, reasons): (Vec<_>, Vec<_>) = [
        (message("limits.max", 2.5), "at least 0.0 and at most 2.0"),
        (message("limits.min", f64::NAN), "limits.min is NaN"),
        (message("limits.max", "1.0"), "expected a number"),
        (message("limits.max", ParameterValue::NotSet), "is not set"),
        (
            message("limits.feedback", "open"),
            r#"one of ["OPEN_LOOP", "CLOSED_LOOP"]"#,
        ),
        (
            message("limits.wheels", 4),
            "set it while the node is unconfigured",
        ),
        (
            message("use_sim_time", true),
            "give it when the node starts",
        ),
        (
            message("limits.mux\n", 1.0),
            r"limits.mux\n is not declared",
        ),
        (message("", 1.0), "a name must have 1 to 1024 bytes"),
        (untyped, "no type with the number 77"),
    ]
    .into_iter()
    .unzip();
    let results = services.set_each(parameters);
    assert_eq!(results.len(), reasons.len());
    for (result, reason) in results.into_iter().zip(reasons) {
        assert_says(result, &[reason]);
    }
    assert_eq!((node.state(), script.journal()), (State::Active, vec![]));
    assert_eq!(services.get("limits.max"), 0.5.into());
    Ok(())
}

fn an_atomic_change_is_judged_and_made_as_a_whole(ros: &mut Ros) -> Result {
    let script = limited();
    let (node, _) = script.start_in(ros, State::Active);
    let services = Services::of(&node, &ros.peer);
    let both = |min, max| vec![message("limits.min", min), message("limits.max", max)];
    services.set_atomically(both(1.0, 1.5))?;
    assert_says(
        services.set_atomically(both(0.75, 0.25)),
        &["limits: min 0.75 is above max 0.25"],
    );
    assert!(services.set_atomically(both(0.0, 9.0)).is_err());
    assert_eq!(services.get("limits.min"), 1.0.into());
    assert_eq!(script.take_journal(), ["1..1.5"]);

    let one_by_one = services.set_each(both(1.75, 2.0));
    assert!(matches!(one_by_one[..], [Err(_), Ok(())]));
    assert_eq!(script.journal(), ["1..2"]);
    Ok(())
}

fn a_check_across_parameters_judges_changes_and_configure(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let (low, high) = (
            ctx.declare_parameter("low", 1)?,
            ctx.declare_parameter("high", 2)?,
        );
        ctx.validate_parameters(move |_, proposed| {
            ensure!(
                proposed.get(&low) < proposed.get(&high),
                "low must be below high"
            );
            Ok(())
        });
        Ok(())
    });
    let (node, remote) = ros.start::<Scripted>(script.options("node").parameter("low", 5));
    assert_says(
        node.request_transition(Transition::Configure).wait(),
        &["low must be below high"],
    );
    assert_eq!(script.journal(), ["configure", "cleanup", "drop"]);
    assert_eq!(node.state(), State::Unconfigured);

    node.set_parameter("high", 6).wait()?;
    remote.walk_to(State::Active);
    assert_says(
        node.set_parameter("low", 7).wait(),
        &["low must be below high"],
    );
    node.set_parameters([("low", 7.into()), ("high", 8.into())])
        .wait()?;
    assert_eq!(node.get_parameter("low"), 7.into());
    Ok(())
}

fn a_failing_change_callback_is_a_fault_and_takes_the_change_back(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let gain = ctx.declare_parameter("gain", 1.0)?;
        ctx.on_parameter_change(&gain, |_, _| bail!("the device said no"))
    });
    let options = script.options("node").parameter("gain", 2.0);
    let (node, remote) = script.start_with(ros, options, State::Active);
    let services = Services::of(&node, &ros.peer);
    let change = vec![message("gain", 3.0), message("stall_timeout", 9.0)];
    assert_says(services.set_atomically(change), &["the device said no"]);
    remote.expect_state(State::Unconfigured);
    assert_eq!(script.causes(), ["a parameter change: the device said no"]);
    remote.walk_to(State::Inactive);
    assert_eq!(services.get("gain"), 2.0.into());
    assert_eq!(services.get("stall_timeout"), 4.0.into());
    Ok(())
}

fn a_panicking_check_is_a_fault_and_still_answers(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let gain = ctx.declare_parameter("gain", 1)?;
        ctx.validate_parameters(move |_, proposed| {
            assert_eq!(proposed.get(&gain), 1);
            Ok(())
        });
        Ok(())
    });
    let (node, remote) = script.start_in(ros, State::Active);
    assert_says(Services::of(&node, &ros.peer).set("gain", 2), &["panicked"]);
    remote.expect_state(State::Unconfigured);
    remote.walk_to(State::Active);
    Ok(())
}

fn what_on_activate_declares_can_be_corrected_while_inactive(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("activate", |script, ctx| {
        script.note(ctx.declare_required_parameter::<String>("port")?.get());
        Ok(())
    });
    let (node, remote) = script.start_in(ros, State::Inactive);
    assert_says(
        node.request_transition(Transition::Activate).wait(),
        &["port is required"],
    );
    Services::of(&node, &ros.peer).set("port", "ttyS1")?;
    remote.walk_to(State::Active);
    assert!(script.has("ttyS1"));
    Ok(())
}

fn during_a_hook_reads_are_answered_and_changes_wait(ros: &mut Ros) -> Result {
    let script = limited();
    let (node, remote) = script.start_in(ros, State::Inactive);
    let services = Services::of(&node, &ros.peer);
    let setter = ros
        .peer
        .create_client::<srv::SetParameters>("node/set_parameters")?;
    // The hook is its own client, so it is certain to be running when the requests arrive.
    script.on("activate", move |script, ctx| {
        let parameters = vec![message("limits.max", 1.0)];
        drop(setter.call(srv::SetParameters_Request { parameters }, PATIENCE));
        ctx.sleep_steady(QUIET)?;
        script.note(format!("read {}", services.get("limits.max")));
        Ok(())
    });
    remote.walk_to(State::Active);
    ros.expect("the change is made", || script.has("0..1"));
    assert_eq!(script.journal(), ["activate", "read 0.5", "0..1"]);
    Ok(())
}

fn a_key_meant_for_the_node_that_it_ignores_gets_one_warning(ros: &mut Ros) -> Result {
    let script = limited();
    let text = "/**:\n  ros__parameters: {for_all: 1}\n/**/".to_owned()
        + &file("limits: {max: 1, mux: 2}");
    let options =
        script
            .options("node")
            .parameter_yaml(text)
            .arguments(["--ros-args", "-p", "typo:=1"]);
    let (node, remote) = script.start_with(ros, options, State::Active);
    assert_eq!(node.get_parameter("limits.mux"), ParameterValue::NotSet);
    remote.walk_to(State::Unconfigured);
    node.set_parameter("z_last", 1).wait()?;
    remote.walk_to(State::Active);
    ros.expect_log("z_last (set at run time) has no effect");
    let mut warnings = ros.logs();
    warnings.retain(|line| line.contains("has no effect"));
    assert_eq!(warnings.len(), 3, "{warnings:#?}");
    assert!(warnings[0].contains("limits.mux (parameter_yaml:5)"));
    assert!(warnings[1].contains("typo (given with -p)"));
    Ok(())
}

#[test]
fn a_name_is_declared_once_and_only_a_live_parameter_can_be_watched() -> Result {
    let (script, kept) = (Script::default(), std::sync::Mutex::new(None));
    script.on("configure", move |_, ctx| {
        let gain = ctx.declare_parameter("gain", 1.0)?;
        assert_says(
            ctx.declare_parameter("gain", 1.0),
            &["gain is already declared"],
        );
        match kept.lock().unwrap().replace(gain) {
            Some(old) => ctx.on_parameter_change(&old, |_, _| Ok(())),
            None => Ok(()),
        }
    });
    let mut ros = MockExecutor::new();
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    ros.request_transition(&node, Transition::Configure)?;
    ros.request_transition(&node, Transition::Cleanup)?;
    assert_says(ros.bring_up(&node), &["it would never change"]);
    Ok(())
}

#[test]
fn a_callback_can_set_a_parameter_but_not_wait_for_itself() -> Result {
    let script = limited();
    script.on("activate", |_, ctx| {
        assert_says(
            ctx.handle().set_parameter("limits.max", 1.5).wait(),
            &["not waited for"],
        );
        Ok(())
    });
    let mut ros = MockExecutor::new();
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    ros.bring_up(&node)?;
    assert_eq!(ros.get_parameter(&node, "limits.max"), 1.5.into());
    Ok(())
}
