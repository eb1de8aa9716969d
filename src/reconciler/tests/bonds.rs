//! What counts as a broken bond, and what does not.

use rclrs_lifecycle::{State::*, Transition::*};

use super::{
    fake_node::Kind::*,
    fleet::{secs, settings, Fleet, Message::*, LATENCY},
};
use crate::{
    config::Settings,
    reconciler::{Command, Observation, Output},
};

fn beat(fleet: &mut Fleet, node: usize, instance: &str, active: bool) {
    let message = Observation::Heartbeat(instance.to_owned(), active);
    fleet.manager.handle_observation(fleet.now, node, message);
}

#[test]
fn a_silent_node_is_lost_at_the_timeout_and_no_sooner() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    beat(&mut fleet, 1, "1", true);
    fleet.kill(1);
    fleet.run(3.999);
    assert!(fleet.manager.is_active());
    fleet.run(0.002);
    assert_eq!(fleet.hook_order(), [(0, Deactivate)]);
}

#[test]
fn a_node_that_dies_before_or_just_after_its_first_heartbeat_is_noticed() {
    for lifetime in [0.0, 0.3] {
        let mut fleet = Fleet::of(&[Rust, Cpp]);
        fleet.command(Command::Startup).unwrap();
        fleet.run(lifetime);
        fleet.kill(1);
        fleet.run(4.001);
        assert_eq!(fleet.nodes[0].state, Inactive);
    }
}

#[test]
fn an_idle_bonded_group_costs_only_heartbeats() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    fleet.run(10.0);
    assert!(fleet
        .outputs
        .iter()
        .all(|(_, output)| matches!(output, Output::Heartbeat(_))));
    assert_eq!(fleet.outputs.len(), 2 * 40);
}

#[test]
fn heartbeats_are_answered_at_once_even_if_the_manager_did_not_ask_for_them() {
    let mut fleet = Fleet::of(&[Cpp]);
    fleet.run(1.0);
    beat(&mut fleet, 0, "early", true);
    assert_eq!(fleet.manager.poll_output(), Some(Output::Heartbeat(0)));
}

#[test]
fn false_from_the_current_instance_breaks_the_bond_at_once() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    beat(&mut fleet, 1, "1", false);
    fleet.run(0.001);
    assert_eq!(fleet.states(), [Inactive; 2]);
}

#[test]
fn false_from_an_earlier_instance_breaks_nothing() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    fleet.command(Command::Pause).unwrap();
    let mut fleet = fleet.started();
    beat(&mut fleet, 1, "1", false);
    beat(&mut fleet, 1, "never heard", false);
    fleet.run(10.0);
    assert_eq!(fleet.hook_order(), []);
}

#[test]
fn heartbeats_and_events_that_lag_by_whole_cycles_break_nothing() {
    let mut fleet = Fleet::of(&[Rust, Rust]);
    fleet.network = Box::new(|_, message| match message {
        ToManager(Observation::Heartbeat(..) | Observation::Event(..)) => vec![secs(0.5)],
        _ => vec![LATENCY],
    });
    for command in [
        Command::Startup,
        Command::Pause,
        Command::Resume,
        Command::Pause,
        Command::Resume,
    ] {
        fleet.command(command).unwrap();
    }
    fleet.hooks.clear();
    fleet.run(10.0);
    assert_eq!(fleet.hook_order(), []);
    assert!(fleet.manager.is_active());
}

#[test]
fn a_new_instance_is_a_restart() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    fleet.nodes[1].instance = 7;
    fleet.run(1.0);
    assert!(fleet.log().contains("Lost /n1: it was restarted"));
    assert!(fleet.manager.is_active());
}

#[test]
fn a_pause_of_the_manager_breaks_nothing() {
    for pause in [3.0, 3.9, 4.0, 6.0, 600.0] {
        let mut fleet = Fleet::of(&[Rust, Cpp, Python]).started();
        fleet.pause_manager(pause);
        fleet.run(pause + 10.0);
        assert_eq!(fleet.hook_order(), [], "after {pause} s");
    }
}

#[test]
fn a_node_without_a_bond_is_watched_by_polling() {
    let listed = Settings {
        nodes_without_bond: vec!["n1".into()],
        ..settings(3, &[])
    };
    let mut fleet = Fleet::new(listed, &[Rust, Python, Python]).started();
    fleet.run(60.0);
    assert!(fleet.manager.is_active());
    assert_eq!(fleet.log().lines().count(), 1);
    assert!(fleet
        .log()
        .contains("/n2 is active but sends no heartbeats"));

    fleet.kill(1);
    fleet.run(4.001);
    assert_eq!(fleet.hook_order(), [(2, Deactivate), (0, Deactivate)]);
}

#[test]
fn with_bonds_off_silence_stops_nothing() {
    let mut fleet = Fleet::new(
        Settings {
            bond_timeout: 0.0,
            ..settings(2, &[])
        },
        &[Python; 2],
    )
    .started();
    fleet.freeze(1, true);
    fleet.run(600.0);
    assert!(fleet.manager.is_active());
    assert_eq!(fleet.manager.next_deadline(), None);
}
