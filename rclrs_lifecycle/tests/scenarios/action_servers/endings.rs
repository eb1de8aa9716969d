//! Goals that are ended from the server's side, by something other than their own kind.

use std::sync::{Arc, Mutex};

use rclrs_lifecycle::{
    prelude::*,
    GoalStatus::{Aborted, Succeeded},
};

use super::send_when;
use crate::{
    goals::{count_down_on_a_timer, ending, start, ENDLESS},
    ros::Ros,
    scripted::{text, Script, Text},
    support::PATIENCE,
};

on_both![
    a_task_is_silenced_at_once_by_a_goal_that_does_not_wait_for_it,
    a_destroyed_server_ends_its_goal_and_leaves_the_graph,
];

fn a_task_is_silenced_at_once_by_a_goal_that_does_not_wait_for_it(ros: &mut Ros) -> Result {
    let peer = ros.peer.clone();
    let script = Script::serving("wait", move |node, ctx, request| {
        if request.goal().time.sec != ENDLESS {
            return count_down_on_a_timer(node, ctx, request);
        }
        let (script, peer) = (node.script.clone(), peer.clone());
        let out = ctx.create_publisher::<Text>("out")?;
        request.accept_as_task(move |_, _| {
            script.note("driving");
            peer.wait_until(PATIENCE, || script.has("tick 1"));
            script.note(format!("{:?}", out.publish(text("brake"))?));
            Ok(GoalOutcome::Aborted(Default::default()))
        });
        Ok(())
    });
    script.start_in(ros, State::Active);
    let newer = send_when(ros, &script, "driving", 1);
    let older = start(&ros.action_client("wait"), ENDLESS);
    assert_eq!(ending(&older), (Aborted, 0));
    assert_eq!(ending(&newer()), (Succeeded, 1));
    ros.expect("the brake is dropped", || script.has("Dropped"));
    Ok(())
}

fn a_destroyed_server_ends_its_goal_and_leaves_the_graph(ros: &mut Ros) -> Result {
    let (script, made) = (Script::default(), Arc::new(Mutex::new(None)));
    let slot = Arc::clone(&made);
    script.on("configure", move |_, ctx| {
        *slot.lock().unwrap() = Some(ctx.create_action_server("wait", count_down_on_a_timer)?);
        Ok(())
    });
    let (node, _remote) = script.start_in(ros, State::Active);
    let (client, server) = (ros.action_client("wait"), made.lock().unwrap().unwrap());
    let goal = start(&client, ENDLESS);
    node.call(move |_, ctx| {
        ctx.destroy_action_server(server);
        Ok(())
    })
    .wait()?;
    assert_eq!(ending(&goal), (Aborted, 0));
    ros.expect("the server goes", || !client.is_ready());
    assert_eq!(node.state(), State::Active);
    Ok(())
}
