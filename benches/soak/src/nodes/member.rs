//! One node of the stack. It prints each hook that runs, with the time.

use std::{process::ExitCode, time::Duration};

use rclrs_lifecycle::{
    plain::{PlainNode, Registration},
    prelude::*,
    rclrs::ServiceIDL,
    ros_env::{
        lifecycle_msgs::srv::{ChangeState, GetState},
        std_msgs::msg::Empty,
    },
};

use crate::support::{ms, PATIENCE};

pub const PROGRAM: &str = "member";
/// The argument that puts a relay in front of the lifecycle services, which loses one reply in five.
pub const LOSE_REPLIES: &str = "--lose-replies";
pub const REPLY_PASSED: &str = "relay passed";
pub const REPLY_LOST: &str = "relay lost";

struct Member;

fn note(hook: &str, ctx: &Context<Member>) -> Result {
    println!("hook {hook} {}", ctx.now().as_nanos());
    Ok(())
}

/// The hooks that a member's output tells of, each with its system time.
pub fn hooks(output: &str) -> Vec<(String, Duration)> {
    let parse = |line: &str| {
        let (hook, time) = line.strip_prefix("hook ")?.split_once(' ')?;
        Some((hook.to_owned(), Duration::from_nanos(time.parse().ok()?)))
    };
    output.lines().filter_map(parse).collect()
}

impl LifecycleNode for Member {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let out = ctx.create_publisher::<Empty>("~/out")?;
        ctx.create_timer(ms(50), move |_, _| out.publish(Empty::default()).map(drop))?;
        ctx.create_subscription("in", |_, _, _: Empty| Ok(()))?;
        note("configure", ctx).map(|()| Self)
    }

    fn on_activate(&mut self, ctx: &mut Context<Self>) -> Result {
        note("activate", ctx)
    }

    fn on_deactivate(&mut self, ctx: &mut Context<Self>) -> Result {
        note("deactivate", ctx)
    }

    fn on_cleanup(&mut self, ctx: &mut Context<Self>) -> Result {
        note("cleanup", ctx)
    }
}

/// Serves `service` of the node by calling its remapped twin.
fn relay<S: ServiceIDL>(relay: &PlainNode, service: &str) -> Result<Registration> {
    let client = relay.create_client::<S>(&format!("{service}_behind_relay"))?;
    relay.create_service::<S>(service, move |request, responder| {
        client.call_then(request, PATIENCE, |reply| match reply {
            Ok(_) if fastrand::u8(..5) == 0 => println!("{REPLY_LOST}"),
            Ok(reply) => {
                println!("{REPLY_PASSED}");
                responder.respond(reply);
            }
            Err(error) => println!("relay failed: {error}"),
        });
    })
}

pub fn main() -> ExitCode {
    rclrs_lifecycle::run_with(|runtime| {
        let name = std::env::args().nth(2).context("a member needs a name")?;
        let mut options = NodeOptions::new(&name);
        let mut relays = Vec::new();
        if std::env::args().any(|argument| argument == LOSE_REPLIES) {
            let front = runtime.add_plain_node(format!("{name}_relay").as_str())?;
            relays.push(relay::<ChangeState>(
                &front,
                &format!("{name}/change_state"),
            )?);
            relays.push(relay::<GetState>(&front, &format!("{name}/get_state"))?);
            options = options
                .remap("~/change_state", "~/change_state_behind_relay")
                .remap("~/get_state", "~/get_state_behind_relay");
        }
        runtime.add_node::<Member>(options)?;
        Ok(relays)
    })
}
