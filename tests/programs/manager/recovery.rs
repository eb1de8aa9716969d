//! Nodes that die, fault or are stopped by hand under a running manager.

use rclrs_lifecycle::{prelude::*, ros_env::std_msgs::msg::Empty};
use rclrs_lifecycle_manager::reconciler::Command;

use super::Stack;
use crate::support::{expect, ms, Remote};

#[test]
fn a_killed_node_is_brought_back_after_its_dependants_have_stopped() {
    let stack = Stack::new();
    let others = stack.rclpy(&["a,bond", "c"]);
    let mut victim = stack.rclpy(&["b,bond"]);
    let manager = stack.manager(&[
        "node_names:=[a, b, c]",
        "autostart:=true",
        "bond_respawn_max_duration:=.inf",
    ]);
    stack.expect_active(true);

    let mut hooks = vec!["a configure", "c configure", "a activate", "c activate"];
    for downtime in [ms(200), ms(30_000)] {
        victim.signal("KILL");
        victim.wait();
        stack.peer.sleep_steady(downtime);
        victim = stack.rclpy(&["b,bond"]);
        stack.expect_hooks(&victim, &["b configure", "b activate"]);
        stack.expect_active(true);

        // The two are asked to stop at once, so either may be first.
        let c_first = others.output().rfind("c deactivate") < others.output().rfind("a deactivate");
        hooks.extend(if c_first {
            ["c deactivate", "a deactivate"]
        } else {
            ["a deactivate", "c deactivate"]
        });
        hooks.extend(["a activate", "c activate"]);
        stack.expect_hooks(&others, &hooks);
    }
    assert_eq!(manager.output().matches("Lost /b").count(), 2);
}

/// Faults on each message on `~/trip`.
struct Fragile;

impl LifecycleNode for Fragile {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        ctx.create_subscription("~/trip", |_, _, _: Empty| bail!("tripped"))?;
        Ok(Self)
    }
}

#[test]
fn a_crash_loop_is_given_up_and_stops_only_the_dependants() {
    let stack = Stack::new();
    let nodes = stack.rclpy(&["dependant", "bystander"]);
    stack.runtime.add_node::<Fragile>("fragile").unwrap();
    let manager = stack.manager(&[
        "node_names:=[dependant, fragile, bystander]",
        "dependencies.dependant:=[fragile]",
        "respawn_max_attempts:=2",
        "respawn_stable_duration:=600",
    ]);
    assert!(stack.command(Command::Startup));
    let trip = stack
        .peer
        .create_publisher::<Empty>("fragile/trip")
        .unwrap();
    expect(&stack.peer, "the manager gives up", || {
        trip.publish(Empty::default()).unwrap();
        manager.output().contains("giving up")
    });
    assert_eq!(manager.output().matches("Recovery begins").count(), 2);
    let message = stack
        .expect_diagnostics("giving up, because it has failed 3 times in a row")
        .message;
    assert!(message.starts_with("/fragile"), "{message}");
    stack.expect_diagnostics("tripped");
    Remote::connect(&stack.peer, "dependant").expect_state(State::Inactive);
    assert!(!nodes.output().contains("bystander deactivate"));
}

#[test]
fn a_respawned_node_stays_down_if_reconnection_is_off() {
    let stack = Stack::new();
    let other = stack.rclpy(&["a,bond"]);
    let victim = stack.rclpy(&["b,bond"]);
    let _manager = stack.manager(&["node_names:=[a, b]", "attempt_respawn_reconnection:=false"]);
    assert!(stack.command(Command::Startup));
    victim.signal("KILL");
    let respawned = stack.rclpy(&["b,bond"]);
    stack.expect_diagnostics("attempt_respawn_reconnection is off");
    stack.peer.sleep_steady(ms(1500));
    stack.expect_hooks(&other, &["a configure", "a activate", "a deactivate"]);
    stack.expect_hooks(&respawned, &[]);
    assert!(stack.command(Command::Startup));
}

#[test]
fn a_node_that_is_deactivated_by_hand_pauses_the_group_until_resume() {
    let stack = Stack::new();
    let _python = stack.rclpy(&["python,bond"]);
    stack.runtime.add_node::<Fragile>("rust").unwrap();
    let _manager = stack.manager(&["node_names:=[python, rust]"]);
    let remotes = ["python", "rust"].map(|name| Remote::connect(&stack.peer, name));
    for (stopped, other) in [(0, 1), (1, 0)] {
        assert!(stack.command(Command::Resume));
        assert!(remotes[stopped].request(Transition::Deactivate));
        remotes[other].expect_state(State::Inactive);
        assert_eq!(
            stack
                .expect_diagnostics("it was deactivated on purpose")
                .level,
            1
        );
        stack.peer.sleep_steady(ms(1000));
        assert!(remotes
            .iter()
            .all(|remote| remote.state() == State::Inactive));
    }
}

#[test]
fn a_pause_of_the_manager_longer_than_the_bond_timeout_breaks_nothing() {
    let stack = Stack::new();
    let nodes = stack.rclpy(&["a,bond", "b"]);
    let manager = stack.manager(&["node_names:=[a, b]"]);
    assert!(stack.command(Command::Startup));
    stack.peer.sleep_steady(ms(500));
    manager.signal("STOP");
    stack.peer.sleep_steady(ms(6000));
    manager.signal("CONT");
    stack.peer.sleep_steady(ms(1000));
    assert!(stack.is_active());
    stack.expect_hooks(
        &nodes,
        &["a configure", "b configure", "a activate", "b activate"],
    );
}

#[test]
fn a_manager_that_misses_a_node_still_watches_those_that_are_active() {
    let stack = Stack::new();
    let _dependant = stack.rclpy(&["a,bond,from=active"]);
    let victim = stack.rclpy(&["b,bond,from=active"]);
    let manager = stack.manager(&["node_names:=[a, b, absent]"]);
    manager.expect_output("/a is active already");
    manager.expect_output("/b is active already");
    victim.signal("KILL");
    Remote::connect(&stack.peer, "a").expect_state(State::Inactive);
}
