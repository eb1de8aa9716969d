//! Inactive means silent, and yet nothing that was meant to last is lost.

use std::sync::{Arc, Mutex};

use rclrs_lifecycle::prelude::*;

use crate::{
    ros::Ros,
    scripted::{text, texts, Script, Scripted, Text},
    support::ms,
};

on_both![
    volatile_messages_are_neither_handled_while_inactive_nor_replayed,
    a_latched_sample_is_delivered_once_on_activation_before_anything_else,
    the_latched_samples_of_every_publisher_survive_the_gate,
    a_publisher_tells_what_became_of_each_message,
    latched_messages_published_while_closed_go_out_on_activation,
    a_failed_activation_closes_the_gates_again,
    teardown_hooks_can_publish_and_other_threads_cannot,
    ungated_entities_work_while_inactive,
    a_call_through_the_handle_is_gated,
    a_teardown_hook_does_not_let_held_messages_out,
];

/// Lets a scenario use a publisher that a hook creates.
#[derive(Clone, Default)]
pub(crate) struct Lent(Arc<Mutex<Option<Publisher<Text>>>>);

impl Lent {
    pub(crate) fn by(
        script: &Script,
        hook: &'static str,
        options: impl Into<rclrs_lifecycle::EndpointOptions<'static>>,
    ) -> Self {
        let (lent, options) = (Self::default(), options.into());
        let slot = lent.clone();
        script.on(hook, move |_, ctx| {
            ctx.create_publisher(options)
                .map(|publisher| drop(slot.0.lock().unwrap().replace(publisher)))
        });
        lent
    }

    pub(crate) fn get(&self) -> Publisher<Text> {
        self.0.lock().unwrap().clone().unwrap()
    }

    pub(crate) fn say(&self, words: &str) -> Result<Delivery> {
        self.get().publish(text(words))
    }

    pub(crate) fn expect_match(&self, ros: &Ros) {
        ros.expect("the publisher has matched", || {
            self.get().subscription_count() > 0
        });
        ros.sleep(ms(50));
    }
}

fn volatile_messages_are_neither_handled_while_inactive_nor_replayed(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_subscription("cmd".keep_last(200), Scripted::note_text)?;
        ctx.create_subscription("cmd".keep_all(), Scripted::note_text)
            .map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    let commands = ros.matched_publisher("cmd".keep_all());
    for _ in 0..2 {
        (0..100).try_for_each(|_| commands.publish(text("old")))?;
        ros.settle();
        remote.walk_to(State::Active);
        commands.publish(text("new"))?;
        ros.expect("both subscriptions have the new command", || {
            script.journal().len() >= 3
        });
        remote.walk_to(State::Inactive);
        assert_eq!(
            script.take_journal(),
            ["activate", "new", "new", "deactivate"]
        );
    }
    Ok(())
}

fn a_latched_sample_is_delivered_once_on_activation_before_anything_else(ros: &mut Ros) -> Result {
    let maps = ros
        .peer
        .create_publisher("map".keep_last(1).transient_local())?;
    maps.publish(text("map 1"))?;
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_timer(ms(0).once(), |node, ctx| node.note_text(ctx, text("tick")))?;
        ctx.create_subscription("map".keep_last(1).transient_local(), Scripted::note_text)
            .map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    ros.expect("the node subscribes", || maps.subscription_count() == 1);
    ros.settle();
    let after_a_spell_active = |entries| {
        remote.walk_to(State::Active);
        ros.expect("the callbacks have run", || {
            script.journal().len() >= entries
        });
        ros.settle();
        remote.walk_to(State::Inactive);
        script.take_journal()
    };
    assert_eq!(
        after_a_spell_active(3),
        ["activate", "map 1", "tick", "deactivate"]
    );
    assert_eq!(after_a_spell_active(1), ["activate", "deactivate"]);
    maps.publish(text("map 2"))?;
    maps.publish(text("map 3"))?;
    ros.settle();
    assert_eq!(after_a_spell_active(2), ["activate", "map 3", "deactivate"]);
    Ok(())
}

fn the_latched_samples_of_every_publisher_survive_the_gate(ros: &mut Ros) -> Result {
    let mut publishers = Vec::new();
    for frame in ["camera", "imu", "lidar"] {
        let publisher = ros
            .peer
            .create_publisher("tf_static".keep_last(3).transient_local())?;
        (1..=3).try_for_each(|version| publisher.publish(text(format!("{frame} {version}"))))?;
        publishers.push(publisher);
    }
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_subscription(
            "tf_static".keep_last(2).transient_local(),
            Scripted::note_text,
        )?;
        // Matched after the one above, so it shows when that one has its samples.
        ctx.create_subscription(
            "tf_static".keep_last(2).transient_local().ungated(),
            |node, _, _: Text| {
                node.script.note("witnessed");
                Ok(())
            },
        )
        .map(drop)
    });
    let (_, remote) = ros.start::<Scripted>(script.options("node"));
    remote.walk_to(State::Inactive);
    ros.expect("the samples have arrived", || script.journal().len() > 6);
    ros.settle();
    // The samples must not depend on their publishers still being there.
    drop(publishers);
    script.take_journal();
    remote.walk_to(State::Active);
    ros.expect("the callbacks have run", || script.journal().len() > 6);
    ros.settle();
    let mut journal = script.journal();
    journal.sort();
    assert_eq!(
        journal,
        ["activate", "camera 2", "camera 3", "imu 2", "imu 3", "lidar 2", "lidar 3"]
    );
    Ok(())
}

fn a_publisher_tells_what_became_of_each_message(ros: &mut Ros) -> Result {
    let (script, inbox) = (Script::default(), ros.inbox("out"));
    let out = Lent::by(&script, "configure", "out");
    let (_, remote) = script.start_in(ros, State::Inactive);
    out.expect_match(ros);
    assert_eq!(out.say("before")?, Delivery::Dropped);
    remote.walk_to(State::Active);
    assert_eq!(out.say("during")?, Delivery::Sent);
    remote.walk_to(State::Inactive);
    assert_eq!(out.say("after")?, Delivery::Dropped);
    assert_eq!(texts(inbox.take_settled()), ["during"]);
    remote.walk_to(State::Unconfigured);
    let error = out.say("too late").unwrap_err().to_string();
    assert!(
        error.contains("/out has ended") && error.contains("until cleanup"),
        "{error}"
    );
    Ok(())
}

fn latched_messages_published_while_closed_go_out_on_activation(ros: &mut Ros) -> Result {
    let script = Script::default();
    let out = Lent::by(&script, "configure", "map".keep_last(3).transient_local());
    let in_hook = out.clone();
    script.on("activate", move |_, _| {
        in_hook.say("from on_activate").map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    let early = ros.inbox("map".transient_local());
    out.expect_match(ros);
    for words in ["1", "2", "3", "4"] {
        assert_eq!(out.say(words)?, Delivery::Held);
    }
    assert_eq!(early.take_settled(), []);
    remote.walk_to(State::Active);
    assert_eq!(
        texts(early.until(|message: &Text| message.data.len() > 1))
            .pop()
            .unwrap(),
        "from on_activate"
    );
    assert_eq!(
        texts(ros.inbox("map".transient_local()).next(3)),
        ["3", "4", "from on_activate"]
    );
    Ok(())
}

fn a_failed_activation_closes_the_gates_again(ros: &mut Ros) -> Result {
    let script = Script::default();
    let out = Lent::by(&script, "configure", "out");
    let in_hook = out.clone();
    script.on("activate", move |_, _| bail!("{:?}", in_hook.say("open")?));
    let (node, _) = script.start_in(ros, State::Inactive);
    assert_eq!(
        node.request_transition(Transition::Activate)
            .wait()
            .unwrap_err()
            .failure
            .reason,
        "on_activate: Sent"
    );
    assert_eq!(out.say("closed")?, Delivery::Dropped);
    Ok(())
}

fn teardown_hooks_can_publish_and_other_threads_cannot(ros: &mut Ros) -> Result {
    let (script, inbox) = (Script::default(), ros.inbox("out"));
    let out = Lent::by(&script, "configure", "out");
    for hook in ["deactivate", "error", "shutdown", "cleanup"] {
        let out = out.clone();
        script.on(hook, move |_, _| {
            out.say(hook)?;
            std::thread::scope(|threads| threads.spawn(|| out.say("from a thread")).join().unwrap())
                .map(drop)
        });
    }
    let (node, remote) = script.start_in(ros, State::Active);
    out.expect_match(ros);
    node.raise_fault(anyhow!("overheated"));
    assert_eq!(
        out.say("after the fault").unwrap_or(Delivery::Dropped),
        Delivery::Dropped
    );
    assert_eq!(texts(inbox.next(3)), ["deactivate", "error", "cleanup"]);
    remote.expect_state(State::Unconfigured);
    remote.walk_to(State::Active);
    out.expect_match(ros);
    assert!(remote.request(Transition::Shutdown));
    assert_eq!(
        texts(inbox.take_settled()),
        ["deactivate", "shutdown", "cleanup"]
    );
    Ok(())
}

fn ungated_entities_work_while_inactive(ros: &mut Ros) -> Result {
    let (script, inbox) = (Script::default(), ros.inbox::<Text>("echo"));
    script.on("configure", |_, ctx| {
        let echo = ctx.create_publisher::<Text>("echo".ungated())?;
        ctx.create_subscription(
            "input".keep_last(1).ungated(),
            move |_, _, message: Text| echo.publish(message).map(drop),
        )?;
        ctx.create_timer(ms(5).once().ungated(), |node, ctx| {
            node.note_text(ctx, text("tick"))
        })
        .map(drop)
    });
    let (_, remote) = ros.start::<Scripted>(script.options("node"));
    remote.walk_to(State::Inactive);
    ros.matched_publisher("input").publish(text("hello"))?;
    assert_eq!(texts(inbox.next(1)), ["hello"]);
    assert_eq!(script.journal(), ["configure", "tick"]);
    Ok(())
}

fn a_call_through_the_handle_is_gated(ros: &mut Ros) -> Result {
    let (node, remote) = Script::default().start_in(ros, State::Unconfigured);
    assert!(node
        .inspect(|_| ())
        .wait()
        .unwrap_err()
        .to_string()
        .ends_with("is unconfigured, so it has no value"));
    remote.walk_to(State::Inactive);
    assert!(node
        .call(|_, _| Ok(()))
        .wait()
        .unwrap_err()
        .to_string()
        .ends_with("is inactive, not active"));
    assert_eq!(
        node.inspect(|node| node.script.journal()).wait()?,
        ["configure"]
    );
    remote.walk_to(State::Active);
    assert_eq!(node.call(|_, ctx| Ok(ctx.state())).wait()?, State::Active);
    assert!(node
        .call::<()>(|_, _| bail!("the caller's problem"))
        .wait()
        .is_err());
    assert_eq!(remote.state(), State::Active);
    Ok(())
}

fn a_teardown_hook_does_not_let_held_messages_out(ros: &mut Ros) -> Result {
    let (script, inbox) = (Script::default(), ros.inbox("power".transient_local()));
    let out = Lent::by(&script, "configure", "power".transient_local());
    let in_hook = out.clone();
    script.on("cleanup", move |_, _| {
        in_hook.say("off")?;
        Err(refusal("busy"))
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    assert_eq!(out.say("on")?, Delivery::Held);
    assert!(!remote.request(Transition::Cleanup));
    assert_eq!(texts(inbox.next(1)), ["off"]);
    remote.walk_to(State::Active);
    assert_eq!(texts(inbox.next(2)), ["on", "off"]);
    Ok(())
}
