//! What only the mock offers: its verbs, its models of DDS, and its explanations.

use rclrs_lifecycle::{
    prelude::*,
    ros_env::std_msgs::msg::{self, Bool},
    LogLevel,
};

use crate::{
    scripted::{text, texts, Script, Scripted, Text},
    support::ms,
};

/// Repeats `input` on `output`, and subscribes only while Active.
struct Relay(Publisher<Text>);

impl LifecycleNode for Relay {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        ctx.create_publisher("output").map(Self)
    }

    fn on_activate(&mut self, ctx: &mut Context<Self>) -> Result {
        ctx.create_subscription("input".keep_last(2), |relay, _, message: Text| {
            relay.0.publish(message).map(drop)
        })
        .map(drop)
    }
}

fn active_relay(ros: &mut MockExecutor, options: impl Into<NodeOptions>) -> NodeHandle<Relay> {
    let relay = ros.add_node::<Relay>(options).unwrap();
    ros.bring_up(&relay).unwrap();
    relay
}

#[test]
fn nodes_are_wired_by_topic() {
    let mut ros = MockExecutor::new();
    active_relay(
        &mut ros,
        NodeOptions::new("first").remap("output", "/robot/input"),
    );
    active_relay(&mut ros, NodeOptions::new("second").namespace("robot"));
    let (idiomatic, rmw) = (
        ros.record::<Text>("robot/output"),
        ros.record::<msg::rmw::String>("robot/output"),
    );
    ros.publish("input", text("hello"));
    assert_eq!(texts(idiomatic.take()), ["hello"]);
    assert_eq!(rmw.take_last().unwrap().data.to_string(), "hello");
}

#[test]
fn a_burst_overflows_a_short_queue() -> Result {
    let mut ros = MockExecutor::new();
    active_relay(&mut ros, "relay");
    let output = ros.record::<Text>("output");
    ros.publish_burst("input", ["1", "2", "3", "4"].map(text))?;
    assert_eq!(texts(output.take()), ["3", "4"]);
    Ok(())
}

#[test]
fn a_message_that_can_reach_nobody_is_explained() -> Result {
    let mut ros = MockExecutor::new();
    let relay = ros.add_node::<Relay>("relay")?;
    ros.request_transition(&relay, Transition::Configure)?;
    let why = |result: Result| result.unwrap_err().to_string();
    assert_eq!(
        why(ros.try_publish("input", text(""))),
        "nothing subscribes to /input; the node /relay is inactive"
    );
    ros.bring_up(&relay)?;
    assert!(
        why(ros.try_publish("inptu", text(""))).contains("subscribed to with this type: /input")
    );
    assert!(why(ros.try_publish("input", Bool::default()))
        .starts_with("/relay uses std_msgs/msg/String on /input, not std_msgs/msg/Bool"));
    assert!(why(ros.try_publish("input".best_effort(), text("")))
        .contains("in reliability: the publisher is best effort"));
    ros.try_publish("for_later".transient_local(), text("kept"))?;
    assert_eq!(
        texts(ros.record("for_later".transient_local()).take()),
        ["kept"]
    );
    Ok(())
}

#[test]
#[should_panic(expected = "nothing subscribes to /cmd_vel")]
fn publishing_to_nobody_fails_the_test() {
    MockExecutor::new().publish("cmd_vel", text(""));
}

#[test]
fn an_empty_recorder_is_explained() {
    let mut ros = MockExecutor::new();
    active_relay(&mut ros, "relay");
    let mut why = |options| {
        ros.record::<Text>(options)
            .take_last()
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        why("output".keep_all()),
        "no message has been published on /output; the node /relay is active"
    );
    assert!(why("outptu".keep_all())
        .starts_with("nothing publishes on /outptu; published with this type: /output"));
    assert!(why("output".transient_local()).contains("in durability: the publisher is volatile"));
}

#[test]
#[should_panic(expected = "callbacks trigger each other for ever")]
fn an_endless_exchange_fails_the_test() {
    let mut ros = MockExecutor::new();
    active_relay(&mut ros, NodeOptions::new("echo").remap("output", "input"));
    ros.publish("input", text("again"));
}

#[test]
fn events_and_logs_carry_virtual_time() -> Result {
    let mut ros = MockExecutor::new();
    ros.advance(ms(1500));
    let relay =
        ros.add_node::<Relay>(NodeOptions::new("relay").parameter("autostart_node", true))?;
    let events = ros.take_events(&relay);
    assert_eq!(
        events
            .iter()
            .map(|event| (event.id, event.stamp))
            .collect::<Vec<_>>(),
        [1, 10, 3, 30].map(|id| (id, ros.now()))
    );
    let line = ros.logs().pop().unwrap();
    assert_eq!(
        (line.time, &*line.node, line.level, &*line.text),
        (ms(1500), "/relay", LogLevel::Info, "active")
    );
    Ok(())
}

#[test]
fn a_transition_finishes_although_its_events_cannot_be_published() -> Result {
    let mut ros = MockExecutor::new();
    let relay = active_relay(&mut ros, "relay");
    ros.take_events(&relay);
    for topic in ["relay/transition_event", "relay/lifecycle_status", "bond"] {
        ros.set_topic_broken(topic, true);
    }
    ros.request_transition(&relay, Transition::Deactivate)?;
    assert_eq!(
        (relay.state(), ros.take_events(&relay)),
        (State::Inactive, vec![])
    );
    assert!(ros.logs().iter().any(|line| line.level == LogLevel::Error
        && line
            .text
            .starts_with("cannot publish on /relay/transition_event")));
    Ok(())
}

#[cfg(feature = "bond")]
#[test]
fn a_bond_beats_quickly_at_first_and_then_at_its_period_for_ever() -> Result {
    let mut ros = MockExecutor::new();
    let relay =
        ros.add_node::<Relay>(NodeOptions::new("relay").parameter("bond_heartbeat_period", 0.25))?;
    let heartbeats = ros.record_heartbeats(&relay);
    ros.bring_up(&relay)?;
    assert_eq!(heartbeats.take().len(), 1);
    ros.advance(ms(20));
    assert!(heartbeats.take().len() >= 5);
    ros.advance(ms(60_000));
    heartbeats.take();
    ros.advance(ms(10_000));
    assert_eq!(heartbeats.take().len(), 40);
    Ok(())
}

#[test]
fn a_callback_stalls_at_the_timeout_and_no_sooner() -> Result {
    let mut ros = MockExecutor::new();
    let (script, peer) = (Script::default(), ros.add_plain_node("peer")?);
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    ros.bring_up(&node)?;
    ros.advance(ms(1234));
    let states = node.call(move |_, ctx| {
        Ok([3999, 1, 29_999, 1].map(|pause| {
            peer.sleep_steady(ms(pause));
            ctx.state()
        }))
    });
    assert_eq!(
        states.wait()?,
        [
            State::Active,
            State::Deactivating,
            State::Deactivating,
            State::Deactivating
        ]
    );
    let given_up = ros
        .logs()
        .into_iter()
        .find(|line| line.text.contains("giving the node up"))
        .unwrap();
    assert_eq!(
        (given_up.time, node.state()),
        (ms(1234 + 34_000), State::Unconfigured)
    );
    Ok(())
}
