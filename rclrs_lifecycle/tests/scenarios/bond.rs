//! The bond lasts exactly as long as Active, and takes no code.

use std::{collections::HashSet, time::Duration};

use rclrs_lifecycle::{plain::PlainPublisher, prelude::*, ros_env::bond::msg::Status};

use crate::{
    ros::Ros,
    scripted::{text, Script},
    support::{ms, Inbox},
    timers::Simulator,
};

on_both![
    each_activation_is_a_new_bond_that_ends_with_one_goodbye,
    every_way_out_of_active_ends_the_bond,
    a_period_of_zero_turns_the_bond_off,
    namespaced_nodes_beat_on_their_own_topics_under_their_bare_names,
    neither_a_slow_callback_nor_a_clock_step_stops_the_heartbeats,
    a_manager_that_beats_once_is_lost_even_while_simulated_time_stands_still,
    a_restarted_manager_is_not_lost_by_its_old_goodbye,
];

fn listen(ros: &Ros, topic: &str) -> Inbox<Status> {
    let heartbeats = ros.inbox(topic);
    ros.expect("the bond topic is advertised", || {
        ros.endpoints(topic).0 > 0
    });
    ros.settle();
    heartbeats
}

fn each_activation_is_a_new_bond_that_ends_with_one_goodbye(ros: &mut Ros) -> Result {
    let (_, remote) = Script::default().start_in(ros, State::Inactive);
    let heartbeats = listen(ros, "bond");
    assert_eq!(
        ros.endpoints("bond"),
        (1, 1),
        "the node itself does not subscribe"
    );
    let mut instances = HashSet::new();
    for _ in 0..100 {
        assert!(remote.request(Transition::Activate));
        let first = heartbeats.next(1).remove(0);
        assert!(remote.request(Transition::Deactivate));
        assert_eq!(
            (
                &*first.id,
                first.active,
                first.heartbeat_period,
                first.heartbeat_timeout
            ),
            ("node", true, 0.1, 4.0)
        );
        assert!(heartbeats
            .until(|beat| !beat.active)
            .iter()
            .all(|beat| beat.instance_id == first.instance_id));
        assert!(first.instance_id.len() == 36 && instances.insert(first.instance_id));
    }
    assert_eq!(heartbeats.take_settled(), []);
    Ok(())
}

fn every_way_out_of_active_ends_the_bond(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote) = script.start_with(
        ros,
        script.options("node").parameter("stall_timeout", 0.5),
        State::Inactive,
    );
    let heartbeats = listen(ros, "bond");
    let stall = || {
        let (peer, heard) = (ros.peer.clone(), ros.inbox::<Status>("bond"));
        heard.next(1);
        let stuck = node.call(move |_, _| {
            Ok(peer.wait_until(ms(20_000), || heard.peek().iter().any(|beat| !beat.active)))
        });
        assert!(
            stuck.wait().unwrap(),
            "the goodbye must come while the callback is still stuck"
        );
    };
    let ways: [&dyn Fn(); 3] = [&|| node.raise_fault(anyhow!("overheated")), &stall, &|| {
        assert!(remote.request(Transition::Shutdown))
    }];
    for leave in ways {
        remote.walk_to(State::Active);
        heartbeats.next(1);
        leave();
        heartbeats.until(|beat| !beat.active);
        assert_eq!(heartbeats.take_settled(), []);
    }
    Ok(())
}

fn a_period_of_zero_turns_the_bond_off(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.start_with(
        ros,
        script
            .options("node")
            .parameter("bond_heartbeat_period", 0.0),
        State::Active,
    );
    ros.settle();
    assert_eq!(ros.endpoints("bond"), (0, 0));
    Ok(())
}

fn namespaced_nodes_beat_on_their_own_topics_under_their_bare_names(ros: &mut Ros) -> Result {
    let robots = ["robot1", "robot2"].map(|robot| {
        let (script, namespace) = (Script::default(), format!("{}/{robot}", ros.namespace));
        let (node, _) = script.start_with(
            ros,
            script.options("planner").remap("__ns", &namespace),
            State::Active,
        );
        (node, listen(ros, &format!("{robot}/bond")))
    });
    robots[0].0.raise_fault(anyhow!("overheated"));
    assert!(robots[0]
        .1
        .until(|beat| !beat.active)
        .iter()
        .all(|beat| beat.id == "planner"));
    robots[1].1.take();
    assert!(robots[1]
        .1
        .next(3)
        .iter()
        .all(|beat| beat.id == "planner" && beat.active));
    Ok(())
}

fn neither_a_slow_callback_nor_a_clock_step_stops_the_heartbeats(ros: &mut Ros) -> Result {
    let script = Script::default();
    let options = script
        .options("node")
        .parameter("use_sim_time", true)
        .parameter("stall_timeout", 0.0);
    let (node, _) = script.start_with(ros, options, State::Active);
    let (heartbeats, simulator) = (listen(ros, "bond"), Simulator::start(ros));
    for hours in [2, 3, 1] {
        simulator.set(ros, &node, Duration::from_secs(3600 * hours));
        heartbeats.take();
        assert!(heartbeats.next(3).iter().all(|beat| beat.active));
    }
    let during_callback = node.call(move |_, _| {
        heartbeats.take();
        Ok(heartbeats.next(10))
    });
    assert!(during_callback.wait()?.iter().all(|beat| beat.active));
    Ok(())
}

fn start_watching(ros: &mut Ros, script: &Script) -> PlainPublisher<Status> {
    script.on("configure", |_, ctx| {
        ctx.on_manager_lost(|node, ctx, loss| node.note_text(ctx, text(format!("{loss:?}"))))
    });
    script.start_with(
        ros,
        script.options("node").parameter("use_sim_time", true),
        State::Active,
    );
    ros.matched_publisher("bond")
}

fn beat(id: &str, instance: &str, active: bool) -> Status {
    Status {
        id: id.into(),
        instance_id: instance.into(),
        active,
        ..Status::default()
    }
}

fn a_manager_that_beats_once_is_lost_even_while_simulated_time_stands_still(
    ros: &mut Ros,
) -> Result {
    let script = Script::default();
    let manager = start_watching(ros, &script);
    // Neither a manager that is late nor another node's manager counts as lost.
    manager.publish(beat("other", "m", true))?;
    ros.sleep(ms(6000));
    assert!(script.journal().is_empty());
    let spoke = ros.peer.steady_now();
    manager.publish(beat("node", "m", true))?;
    ros.expect("the manager is lost", || script.journal() == ["Silent"]);
    assert!(ros.peer.steady_now() - spoke >= ms(4000));
    Ok(())
}

fn a_restarted_manager_is_not_lost_by_its_old_goodbye(ros: &mut Ros) -> Result {
    let script = Script::default();
    let manager = start_watching(ros, &script);
    for (instance, active) in [("old", true), ("new", true), ("old", false)] {
        manager.publish(beat("node", instance, active))?;
    }
    ros.expect_log("the manager has restarted");
    ros.settle();
    assert!(script.journal().is_empty());
    manager.publish(beat("node", "new", false))?;
    ros.expect("the manager is lost", || script.journal() == ["Left"]);
    Ok(())
}
