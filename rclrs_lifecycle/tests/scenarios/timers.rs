//! Timers tick only while Active, never in a burst, and on the clock that they were told to.

use std::time::Duration;

use rclrs_lifecycle::{plain::PlainPublisher, prelude::*, ros_env::rosgraph_msgs, time};

use crate::{
    ros::Ros,
    scripted::{text, Script, Scripted},
    support::ms,
};

on_both![
    the_first_tick_is_one_period_after_activation,
    ticks_that_a_slow_callback_missed_are_skipped,
    a_timer_can_be_reset_and_destroyed,
    timers_follow_simulated_time_unless_they_are_steady,
];

fn note_time(node: &mut Scripted, ctx: &mut Context<Scripted>) -> Result {
    node.script
        .note(ctx.clock().steady_now().as_micros().to_string());
    Ok(())
}

/// The time between each two neighbouring readings in the journal.
fn gaps(script: &Script) -> Vec<Duration> {
    let times: Vec<_> = script
        .journal()
        .iter()
        .filter_map(|entry| entry.parse().ok())
        .map(Duration::from_micros)
        .collect();
    times.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn the_first_tick_is_one_period_after_activation(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_timer(ms(5), note_time).map(drop)
    });
    script.on("activate", |script, ctx| {
        script.note(ctx.clock().steady_now().as_micros().to_string());
        Ok(())
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    for _ in 0..2 {
        ros.sleep(ms(500));
        assert!(script.journal().is_empty());
        remote.walk_to(State::Active);
        ros.expect("it has ticked ten times", || gaps(&script).len() >= 10);
        remote.walk_to(State::Inactive);
        let gaps = gaps(&script);
        assert!(
            (1..=10).all(|ticks| gaps[..ticks].iter().sum::<Duration>() >= ms(5) * ticks as u32),
            "{gaps:?}"
        );
        script.take_journal();
    }
    Ok(())
}

fn ticks_that_a_slow_callback_missed_are_skipped(ros: &mut Ros) -> Result {
    let (script, peer) = (Script::default(), ros.peer.clone());
    script.on("configure", move |_, ctx| {
        let peer = peer.clone();
        ctx.create_timer(ms(1).once(), move |_, _| {
            peer.sleep_steady(ms(300));
            Ok(())
        })?;
        ctx.create_timer(ms(20), note_time).map(drop)
    });
    script.start_in(ros, State::Active);
    ros.expect("it has ticked five times", || gaps(&script).len() >= 4);
    assert!(
        gaps(&script)[..4].iter().sum::<Duration>() >= ms(60),
        "{:?}",
        gaps(&script)
    );
    Ok(())
}

fn a_timer_can_be_reset_and_destroyed(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, _) = script.start_in(ros, State::Active);
    let timer = node
        .call(|_, ctx| ctx.create_timer(Duration::MAX, note_time))
        .wait()?;
    assert!(node
        .call(move |_, ctx| ctx.reset_timer(timer, ms(0)))
        .wait()
        .is_err());
    node.call(move |_, ctx| ctx.reset_timer(timer, ms(5)))
        .wait()?;
    ros.expect("it ticks", || script.journal().len() >= 2);
    let destroy = node.call(move |node, ctx| {
        ctx.destroy_timer(timer);
        node.script.take_journal();
        ctx.reset_timer(timer, ms(5))
    });
    assert!(destroy
        .wait()
        .unwrap_err()
        .to_string()
        .contains("destroyed"));
    ros.settle();
    assert!(script.journal().is_empty());
    Ok(())
}

/// The peer's `/clock`.
pub(crate) struct Simulator(PlainPublisher<rosgraph_msgs::msg::Clock>);

impl Simulator {
    pub(crate) fn start(ros: &Ros) -> Self {
        Self(ros.matched_publisher("/clock"))
    }

    /// Returns once the node has seen the new time and acted on it.
    pub(crate) fn set(&self, ros: &Ros, node: &NodeHandle<Scripted>, now: Duration) {
        ros.expect("the node has the time", || {
            self.0
                .publish(rosgraph_msgs::msg::Clock {
                    clock: time::to_stamp(now),
                })
                .unwrap();
            node.call(|_, ctx| Ok(ctx.now())).wait().unwrap() == now
        });
        for _ in 0..2 {
            node.call(|_, _| Ok(())).wait().unwrap();
        }
    }
}

fn timers_follow_simulated_time_unless_they_are_steady(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_timer(ms(1000), |node, ctx| {
            node.note_text(ctx, text(ctx.now().as_millis().to_string()))
        })?;
        ctx.create_timer(ms(10).steady().once(), |node, ctx| {
            node.note_text(ctx, text("steady"))
        })
        .map(drop)
    });
    // The lifecycle works before any `/clock` has arrived.
    let (node, remote) =
        ros.start::<Scripted>(script.options("node").parameter("use_sim_time", true));
    remote.walk_to(State::Active);
    ros.sleep(ms(1200));
    assert_eq!(script.take_journal(), ["configure", "activate", "steady"]);

    let simulator = Simulator::start(ros);
    let ticks_at = |times: &[u64]| {
        times
            .iter()
            .for_each(|&time| simulator.set(ros, &node, ms(time)));
        script.take_journal()
    };
    assert_eq!(
        ticks_at(&[500, 999, 1000, 1500, 2100, 3000]),
        ["1000", "2100", "3000"]
    );
    assert_eq!(
        ticks_at(&[3_600_000, 3_600_500, 3_601_000]),
        ["3600000", "3601000"],
        "a jump forward gives one tick"
    );
    assert_eq!(
        ticks_at(&[200, 1100, 1200]),
        ["1200"],
        "after a jump back it counts from the new time"
    );
    Ok(())
}
