//! `qos_overrides.*` changes an endpoint's QoS without a change to the code.

use std::time::Duration;

use rclrs_lifecycle::{
    prelude::*,
    rclrs::{QoSDuration, QoSReliabilityPolicy},
};

use super::assert_says;
use crate::{
    ros::Ros,
    scripted::{text, texts, Script, Scripted, Text},
};

on_both![overrides_decide_the_qos_of_publishers_and_subscriptions];

fn overrides_decide_the_qos_of_publishers_and_subscriptions(ros: &mut Ros) -> Result {
    let (script, publishers) = (Script::default(), std::sync::Mutex::new(Vec::new()));
    script.on("configure", |_, ctx| {
        ctx.create_subscription("/in", Scripted::note_text)?;
        ctx.create_subscription("/in", |_, _, _: Text| Ok(()))
            .map(drop)
    });
    script.on("activate", move |_, ctx| {
        let publisher = ctx.create_publisher::<Text>("out")?;
        for data in ["1", "2", "3"] {
            publisher.publish(text(data))?;
        }
        publishers.lock().unwrap().push(publisher);
        Ok(())
    });
    let options = script
        .options("node")
        .remap("out", "/remapped")
        .parameter_yaml(
            "/**/node:
           ros__parameters:
             qos_overrides:
               /in: {subscription: {reliability: best_effort}}
               /remapped:
                 publisher: {durability: transient_local, depth: 2, deadline: 5000000000}
               /parameter_events: {publisher: {history: keep_last, depth: 1000}}
               /typo: {publisher: {depth: 1}}",
        );
    let (node, _) = script.start_with(ros, options, State::Active);

    assert_eq!(
        texts(ros.inbox("/remapped".transient_local()).next(2)),
        ["2", "3"]
    );
    let qos = ros.peer.graph().publishers("/remapped")?[0].qos;
    assert_eq!(qos.deadline, QoSDuration::Custom(Duration::from_secs(5)));
    ros.expect("both subscriptions are seen", || {
        ros.endpoints("/in").1 == 2
    });
    for subscription in ros.peer.graph().subscriptions("/in")? {
        assert_eq!(
            subscription.qos.reliability,
            QoSReliabilityPolicy::BestEffort
        );
    }
    assert_says(
        node.set_parameter("qos_overrides./remapped.publisher.depth", 5)
            .wait(),
        &["read-only"],
    );
    ros.expect_log("qos_overrides./typo.publisher.depth");
    assert_eq!(
        ros.logs()
            .iter()
            .filter(|line| line.contains("has no effect"))
            .count(),
        1
    );
    Ok(())
}

#[test]
fn a_bad_override_fails_configure_and_can_be_corrected() -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_publisher::<Text>("out").map(drop)
    });
    let mut ros = MockExecutor::new();
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    for (policy, value, expected) in [
        ("reliability", "best-effort".into(), r#""best_effort""#),
        ("depth", ParameterValue::from(0), "1 or more"),
        ("depth", (-1).into(), "unsigned"),
        ("deadline", 0.5.into(), "whole number"),
    ] {
        let name = format!("qos_overrides./out.publisher.{policy}");
        ros.set_parameter(&node, &name, value)?;
        assert_says(ros.bring_up(&node), &[&name, expected]);
        ros.set_parameter(&node, &name, ParameterValue::NotSet)?;
    }
    Ok(ros.bring_up(&node)?)
}
