//! Actions between rclpy and us, in both directions.

use rclrs_lifecycle::{prelude::*, GoalError, GoalStatus};

use crate::{
    goals::{count_down_in_a_task, ending, feedback, start, steps, ENDLESS},
    scripted::{Script, Scripted},
    support::{expect, Domain, Process, PATIENCE},
};

fn rclpy(domain: &Domain, role: &str) -> Process {
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/scenarios/actions_with_rclpy.py"
    );
    Process::spawn(domain.command("python3").args([script, role]))
}

#[test]
fn an_rclpy_client_drives_our_server() -> Result {
    let domain = Domain::claim();
    let runtime = domain.runtime();
    let script = Script::serving("wait", count_down_in_a_task);
    let node = runtime.add_node::<Scripted>(script.options("rust_server"))?;
    node.request_transition(Transition::Configure).wait()?;
    assert!(rclpy(&domain, "client").wait_for(PATIENCE * 2).success());
    assert_eq!((node.state(), script.causes()), (State::Finalized, vec![]));
    Ok(())
}

#[test]
fn our_client_drives_an_rclpy_server() -> Result {
    let domain = Domain::claim();
    let (runtime, _server) = (domain.runtime(), rclpy(&domain, "server"));
    let node = runtime.add_plain_node("rust_client")?;
    let client = node.create_action_client("wait")?;
    expect(&node, "rclpy serves the action", || client.is_ready());
    // rclpy drops a reply to a client that it has yet to discover.
    let is_rejected = || {
        matches!(
            client.send_goal(steps(-1), PATIENCE / 30).wait(),
            Err(GoalError::Rejected { .. })
        )
    };
    expect(&node, "a negative goal is rejected", is_rejected);

    let goal = start(&client, 3);
    assert_eq!(ending(&goal), (GoalStatus::Succeeded, 3));
    assert_eq!(goal.take_feedback(), [2, 1, 0].map(feedback));
    assert_eq!(ending(&start(&client, 0)), (GoalStatus::Aborted, 0));
    let goal = start(&client, ENDLESS);
    goal.cancel();
    assert_eq!(ending(&goal), (GoalStatus::Canceled, -1));
    Ok(())
}
