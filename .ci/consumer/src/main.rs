//! A user's program, which depends on rclrs_lifecycle alone.

use rclrs_lifecycle::{prelude::*, ros_env::std_msgs::msg::Bool};

struct Beacon {
    on: Publisher<Bool>,
}

impl LifecycleNode for Beacon {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let on = ctx.create_publisher("on")?;
        Ok(Self { on })
    }

    fn on_activate(&mut self, _: &mut Context<Self>) -> Result {
        self.on.publish(Bool { data: true })?;
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    rclrs_lifecycle::run::<Beacon>("beacon")
}

#[test]
fn activation_switches_it_on() -> Result {
    let mut ros = MockExecutor::new();
    let beacon = ros.add_node::<Beacon>("beacon")?;
    let on = ros.record::<Bool>("on");
    ros.bring_up(&beacon)?;
    assert_eq!(on.take(), [Bool { data: true }]);
    Ok(())
}
