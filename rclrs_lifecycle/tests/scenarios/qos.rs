//! Presets, warnings about peers that cannot match, and the freshness watchdog.

use std::time::Duration;

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{rosgraph_msgs, std_msgs::msg::Bool},
    EndpointOptions,
};

use crate::{
    ros::Ros,
    scripted::{text, Script, Scripted, Text},
    support::{ms, Domain, Inbox, Process},
};

on_both![
    each_peer_that_cannot_match_is_logged_once_with_its_policy,
    a_watchdog_tells_of_silence_and_of_recovery,
    rejected_messages_do_not_feed_a_watchdog,
    a_watchdog_keeps_the_steady_clock_while_simulated_time_stands_still,
];

fn warnings(ros: &Ros) -> Vec<String> {
    let mut lines = ros.logs();
    lines.retain(|line| line.starts_with("this node will not"));
    lines
        .iter()
        .map(|line| line.replace(&ros.namespace, ""))
        .collect()
}

fn each_peer_that_cannot_match_is_logged_once_with_its_policy(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        for topic in [
            "scan".reliable(),
            "map".latched_qos(),
            "typed".reliable(),
            "timed".deadline_duration(ms(10)),
            "fine".command_qos(),
        ] {
            ctx.create_subscription(topic, Scripted::note_text)?;
        }
        *ctx.resource()? = vec![ctx.create_publisher::<Text>("out".sensor_data_qos())?];
        Ok(())
    });
    script.start_with(
        ros,
        script
            .options("node")
            .resource(Vec::<Publisher<Text>>::new()),
        State::Inactive,
    );
    let publishers = [
        "scan".sensor_data_qos(),
        "map".reliable(),
        "timed".reliable(),
        "fine".latched_qos(),
    ];
    let _publishers = publishers.map(|topic| ros.peer.create_publisher::<Text>(topic).unwrap());
    let _others = (
        ros.peer.create_publisher::<Bool>("typed")?,
        ros.inbox::<Text>("out"),
        ros.inbox::<Text>("out".best_effort()),
    );
    let expected = [
        "receive: the publisher of /peer on /map differs in durability: the publisher is volatile",
        "be heard: the subscription of /peer on /out differs in reliability: the publisher is best effort",
        "receive: the publisher of /peer on /scan differs in reliability: the publisher is best effort and the subscription reliable; make the",
        "receive: the publisher of /peer on /timed differs in deadline",
        "receive: /peer uses std_msgs/msg/Bool on /typed, not std_msgs/msg/String",
    ];
    for part in expected {
        ros.expect(part, || {
            warnings(ros).iter().any(|line| line.contains(part))
        });
    }
    // A later sweep finds one more, and repeats none.
    let _late = ros.peer.create_publisher::<Text>("fine".best_effort())?;
    ros.expect_log("/fine differs in reliability");
    ros.settle();
    assert_eq!(
        warnings(ros).len(),
        expected.len() + 1,
        "{:#?}",
        warnings(ros)
    );
    Ok(())
}

#[test]
fn rclpy_peers_are_warned_of_only_if_they_cannot_match() -> Result {
    let domain = Domain::claim();
    let runtime = domain.runtime();
    let rosout = Inbox::<rclrs_lifecycle::ros_env::rcl_interfaces::msg::Log>::new(
        &runtime.add_plain_node("reader")?,
        "/rosout".transient_local(),
    );
    let script = Script::default();
    script.on("configure", |_, ctx| {
        for topic in ["default", "system_default", "with_best_effort"] {
            ctx.create_subscription(topic, Scripted::note_text)?;
        }
        Ok(())
    });
    runtime.add_node::<Scripted>(
        script
            .options("beside_rclpy")
            .parameter("autostart_node", true),
    )?;
    let _python = Process::spawn(domain.command("python3").arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/scenarios/qos_peer.py"
    )));
    let mut lines = rosout.until(|line| {
        line.msg
            .contains("the publisher of /qos_peer on /with_best_effort differs in reliability")
    });
    lines.retain(|line| line.msg.starts_with("this node will not"));
    assert_eq!(lines.len(), 1, "{lines:#?}");
    Ok(())
}

/// A node that accepts every command but `bad`.
fn watching(topic: EndpointOptions<'static>, timeout: Duration) -> Script {
    let script = Script::default();
    script.on("configure", move |_, ctx| {
        let judge = |_: &mut _, _: &mut _, command: Text| {
            Ok(if command.data == "bad" {
                Verdict::Rejected
            } else {
                Verdict::Accepted
            })
        };
        ctx.create_watched_subscription(
            topic,
            timeout,
            judge,
            |node: &mut Scripted, _, freshness| {
                node.script.note(format!("{freshness:?}"));
                Ok(())
            },
        )
        .map(drop)
    });
    script
}

fn a_watchdog_tells_of_silence_and_of_recovery(ros: &mut Ros) -> Result {
    let script = watching("cmd".command_qos().into(), ms(50));
    let (_, remote) = script.start_in(ros, State::Inactive);
    let commands = ros.matched_publisher("cmd");
    ros.settle();
    remote.walk_to(State::Active);
    ros.expect("it is stale", || script.has("Stale"));
    ros.settle();
    commands.publish(text("go"))?;
    ros.expect("it is stale again", || script.journal().len() == 4);
    assert_eq!(script.journal(), ["activate", "Stale", "Fresh", "Stale"]);
    Ok(())
}

fn rejected_messages_do_not_feed_a_watchdog(ros: &mut Ros) -> Result {
    let script = watching("cmd".into(), ms(200));
    let (_, remote) = script.start_in(ros, State::Inactive);
    let commands = ros.matched_publisher("cmd");
    remote.walk_to(State::Active);
    ros.expect("it is stale", || {
        commands.publish(text("bad")).is_ok() && script.has("Stale")
    });
    commands.publish(text("bad"))?;
    ros.settle();
    assert_eq!(script.journal(), ["activate", "Stale"]);
    Ok(())
}

fn a_watchdog_keeps_the_steady_clock_while_simulated_time_stands_still(ros: &mut Ros) -> Result {
    let script = watching("cmd".into(), ms(50));
    let (_, remote) = script.start_with(
        ros,
        script.options("node").parameter("use_sim_time", true),
        State::Inactive,
    );
    ros.matched_publisher("/clock")
        .publish(rosgraph_msgs::msg::Clock::default())?;
    remote.walk_to(State::Active);
    ros.expect("it is stale", || script.has("Stale"));
    Ok(())
}

#[test]
fn a_watchdog_expires_at_its_timeout_and_no_sooner_in_every_activation() -> Result {
    let (mut ros, script) = (MockExecutor::new(), watching("cmd".into(), ms(100)));
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    let expect_expiry = |ros: &mut MockExecutor| {
        script.take_journal();
        ros.advance(ms(99));
        assert!(script.journal().is_empty());
        ros.advance(ms(1));
        assert_eq!(script.take_journal(), ["Stale"]);
    };
    ros.bring_up(&node)?;
    for _ in 0..10 {
        ros.advance(ms(99));
        ros.publish("cmd", text("go"));
    }
    assert_eq!(script.journal(), ["configure", "activate"]);
    expect_expiry(&mut ros);
    for _ in 0..2 {
        ros.request_transition(&node, Transition::Deactivate)?;
        ros.publish("cmd", text("too early"));
        ros.advance(ms(1000));
        ros.bring_up(&node)?;
        assert_eq!(script.journal(), ["deactivate", "activate"]);
        expect_expiry(&mut ros);
    }
    ros.request_transition(&node, Transition::Deactivate)?;
    ros.bring_up(&node)?;
    ros.publish("cmd", text("go"));
    assert_eq!(script.journal(), ["deactivate", "activate", "Fresh"]);
    Ok(())
}

#[test]
fn an_ungated_watchdog_watches_while_inactive_and_a_zero_timeout_is_refused() -> Result {
    let (mut ros, script) = (MockExecutor::new(), watching("cmd".ungated(), ms(100)));
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    ros.request_transition(&node, Transition::Configure)?;
    ros.advance(ms(100));
    ros.publish("cmd", text("go"));
    assert_eq!(script.journal(), ["configure", "Stale", "Fresh"]);

    let node = ros.add_node::<Scripted>(watching("cmd".into(), Duration::ZERO).options("zero"))?;
    assert!(ros
        .bring_up(&node)
        .unwrap_err()
        .to_string()
        .ends_with("the watchdog of cmd needs a timeout longer than zero"));
    Ok(())
}
