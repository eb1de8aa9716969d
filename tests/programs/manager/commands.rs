//! Commands against nodes that fail, lose messages, are missing or are found in any state.

use std::collections::HashSet;

use rclrs_lifecycle::{
    plain::{PlainNode, Registration},
    prelude::*,
    rclrs::ServiceIDL,
    ros_env::lifecycle_msgs::srv::{ChangeState, GetState},
};
use rclrs_lifecycle_manager::{config::Settings, driver::walk, reconciler::Command};

use super::Stack;
use crate::support::{ms, Remote, PATIENCE};

#[test]
fn nodes_go_up_in_list_order_and_down_in_reverse() {
    let stack = Stack::new();
    let nodes = stack.rclpy(&["a", "/other/b"]);
    let _manager = stack.manager(&["node_names:=[a, /other/b]"]);
    use Command::*;
    for command in [Configure, Cleanup, Startup, Pause, Resume, Reset, Shutdown] {
        assert!(stack.command(command), "{command}");
        assert_eq!(
            stack.is_active(),
            matches!(command, Startup | Resume),
            "{command}"
        );
    }
    let passes =
        "configure cleanup configure activate deactivate activate deactivate cleanup shutdown";
    let hooks = Vec::from_iter(passes.split(' ').flat_map(|hook| {
        let order = if matches!(hook, "configure" | "activate") {
            ["a", "b"]
        } else {
            ["b", "a"]
        };
        order.map(|node| format!("{node} {hook}"))
    }));
    stack.expect_hooks(&nodes, &Vec::from_iter(hooks.iter().map(String::as_str)));
}

#[test]
fn an_error_that_the_node_recovers_from_is_still_a_failure() {
    let stack = Stack::new();
    let nodes = stack.rclpy(&["a", "b,error=configure", "c"]);
    let manager = stack.manager(&["node_names:=[a, b, c]"]);
    assert!(!stack.command(Command::Startup));
    manager.expect_output("STARTUP failed: /b failed to configure");
    assert_eq!(
        stack.expect_diagnostics("(last seen unconfigured)").level,
        2
    );
    assert!(!nodes.output().contains("activate"));
}

struct Jammed;

impl LifecycleNode for Jammed {
    fn on_configure(_: &mut Context<Self>) -> Result<Self> {
        Ok(Self)
    }

    fn on_activate(&mut self, _: &mut Context<Self>) -> Result {
        bail!("the brake is \u{1b}[31mon")
    }
}

#[test]
fn a_failed_startup_gives_the_reason_of_the_node_and_leaves_nothing_active() {
    let stack = Stack::new();
    let nodes = stack.rclpy(&["a"]);
    stack.runtime.add_node::<Jammed>("jammed").unwrap();
    let manager = stack.manager(&["node_names:=[a, jammed]"]);
    assert!(!stack.command(Command::Startup));
    stack.expect_hooks(&nodes, &["a configure", "a activate", "a deactivate"]);
    let message = stack
        .expect_diagnostics(r"the brake is \u{1b}[31mon")
        .message;
    assert!(
        message.starts_with("/jammed failed to activate: its hook refused (last seen inactive)")
    );
    manager.expect_output("the brake is");
}

#[derive(Clone, Copy)]
enum Mishap {
    LoseRequest,
    LoseReply,
    DelayRequest,
}

/// Serves `/lossy/<service>` by calling `/real/<service>`. The first of each distinct request meets
/// the mishap. Events are not passed on, so the manager has only the services to go by.
fn relay<S: ServiceIDL>(peer: &PlainNode, service: &str, mishap: Mishap) -> Registration {
    let client = peer
        .create_client::<S>(&format!("/real/{service}"))
        .unwrap();
    let (node, mut seen) = (peer.clone(), HashSet::new());
    let serve = move |request: S::Request, responder: rclrs_lifecycle::plain::Responder<S>| {
        let mishap = seen.insert(format!("{request:?}")).then_some(mishap);
        let client = client.clone();
        let forward = move || {
            client.call_then(request, PATIENCE, move |reply| match (reply, mishap) {
                (Err(_), _) | (_, Some(Mishap::LoseReply)) => {}
                (Ok(reply), _) => responder.respond(reply),
            });
        };
        match mishap {
            Some(Mishap::LoseRequest) => {}
            Some(Mishap::DelayRequest) => {
                node.post_at(node.steady_now() + ms(700), forward).detach()
            }
            _ => forward(),
        }
    };
    peer.create_service(&format!("/lossy/{service}"), serve)
        .unwrap()
}

#[test]
fn lost_and_late_requests_and_replies_run_each_hook_once() {
    for mishap in [Mishap::LoseRequest, Mishap::LoseReply, Mishap::DelayRequest] {
        let stack = Stack::new();
        let node = stack.rclpy(&["real"]);
        let _relays = [
            relay::<ChangeState>(&stack.peer, "change_state", mishap),
            relay::<GetState>(&stack.peer, "get_state", mishap),
        ];
        let _manager = stack.manager(&["node_names:=[lossy]"]);
        assert!(stack.command(Command::Startup));
        // The late copies arrive meanwhile, and a bare id would end an rclpy node.
        stack.peer.sleep_steady(ms(1000));
        assert_eq!(Remote::connect(&stack.peer, "real").state(), State::Active);
        assert!(stack.is_active());
        stack.expect_hooks(&node, &["real configure", "real activate"]);
    }
}

#[test]
fn a_node_that_is_silent_in_a_slow_hook_is_waited_for_while_the_manager_answers() {
    let stack = Stack::new();
    let node = stack.rclpy(&["a,slow=configure"]);
    let manager = stack.manager(&["node_names:=[a]", "service_timeout:=1.5"]);
    manager.expect_output("Found all managed nodes");
    stack.is_active();
    let mut startup = stack
        .manage_nodes
        .call(Stack::request(Command::Startup), PATIENCE);
    node.expect_output("hook a configure");
    node.signal("STOP");
    assert!(!stack.is_active());
    assert!(startup.try_take().is_none());
    node.signal("CONT");
    assert!(startup.wait().unwrap().success);
    stack.expect_hooks(&node, &["a configure", "a activate"]);
}

#[test]
fn a_missing_node_is_named_with_the_nearest_and_started_when_it_appears() {
    let stack = Stack::new();
    let _nodes = stack.rclpy(&["a", "planner"]);
    let manager = stack.manager(&[
        "node_names:=[a, planer]",
        "autostart:=true",
        "service_timeout:=1",
    ]);
    let text =
        "/planer: its lifecycle services cannot be found; the nearest name that exists is /planner";
    manager.expect_output(text);
    assert!(!stack.command(Command::Startup));
    stack.expect_diagnostics(text);

    let _late = stack.rclpy(&["planer"]);
    stack.expect_active(true);
}

#[test]
fn a_signal_ends_the_manager_while_a_command_waits() {
    for signal in ["INT", "TERM"] {
        let stack = Stack::new();
        let mut manager = stack.manager(&["node_names:=[absent]", "service_timeout:=600"]);
        let _pending = stack
            .manage_nodes
            .call(Stack::request(Command::Startup), PATIENCE);
        manager.expect_output("STARTUP begins");
        manager.signal(signal);
        assert_eq!(manager.wait().code(), Some(0));
    }
}

#[test]
fn mixed_states_converge_and_neither_a_second_startup_nor_a_new_manager_bounces_a_node() {
    let stack = Stack::new();
    let nodes = stack.rclpy(&["a,bond,from=active", "b,from=inactive", "c"]);
    let busy = stack.rclpy(&["d,slow=configure"]);
    let remote = Remote::connect(&stack.peer, "d");
    let _configuring = remote
        .change_state
        .call(Remote::message(0, "configure"), PATIENCE);
    busy.expect_output("hook d configure");

    let mut manager = stack.manager(&["node_names:=[a, b, c, d]"]);
    assert!(stack.command(Command::Startup));
    assert!(stack.command(Command::Startup));
    manager.signal("INT");
    manager.wait();
    let manager = stack.manager(&["node_names:=[a, b, c, d]", "autostart:=true"]);
    manager.expect_output("Managed nodes are active");
    stack.expect_hooks(&nodes, &["c configure", "b activate", "c activate"]);
    stack.expect_hooks(&busy, &["d configure", "d activate"]);
}

#[test]
fn a_finalized_node_is_reported_as_beyond_recovery() {
    let stack = Stack::new();
    let _node = stack.rclpy(&["a,from=finalized"]);
    let _manager = stack.manager(&["node_names:=[a]"]);
    assert!(!stack.command(Command::Startup));
    stack.expect_diagnostics("/a: it is finalized, so its process must be restarted");
}

#[test]
fn one_node_is_walked_to_each_state_without_a_manager() {
    let stack = Stack::new();
    let _node = stack.rclpy(&["a"]);
    let remote = Remote::connect(&stack.peer, "a");
    let limits = Settings {
        service_timeout: 20.0,
        ..Settings::default()
    };
    for goal in [
        State::Active,
        State::Inactive,
        State::Unconfigured,
        State::Finalized,
    ] {
        walk(&stack.peer, "a", goal, &limits, || Ok(())).unwrap();
        assert_eq!(remote.state(), goal);
    }
    let error = walk(&stack.peer, "a", State::Active, &limits, || Ok(())).unwrap_err();
    assert!(error.to_string().starts_with("/a: it is finalized"));
}
