//! Publishes a greeting on `chatter` once a second while Active.

use std::{process::ExitCode, time::Duration};

use rclrs_lifecycle::{prelude::*, ros_env::std_msgs};

struct Talker {
    chatter: Publisher<std_msgs::msg::String>,
    count: u64,
}

impl LifecycleNode for Talker {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        ctx.create_timer(Duration::from_secs(1), Self::greet)?;
        Ok(Self {
            chatter: ctx.create_publisher("chatter")?,
            count: 0,
        })
    }
}

impl Talker {
    fn greet(&mut self, _: &mut Context<Self>) -> Result {
        self.count += 1;
        self.chatter.publish(std_msgs::msg::String {
            data: format!("Hello {}", self.count),
        })?;
        Ok(())
    }
}

fn main() -> ExitCode {
    rclrs_lifecycle::run::<Talker>("talker")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is heard on `chatter` in the three seconds after these transitions.
    fn heard_after(
        ros: &mut MockExecutor,
        talker: &NodeHandle<Talker>,
        transitions: &[Transition],
    ) -> Result<Vec<String>> {
        let chatter = ros.record::<std_msgs::msg::String>("chatter");
        for &transition in transitions {
            ros.request_transition(talker, transition)?;
        }
        ros.advance(Duration::from_secs(3));
        Ok(chatter
            .take()
            .into_iter()
            .map(|message| message.data)
            .collect())
    }

    #[test]
    fn it_talks_once_a_second_and_only_while_active() -> Result {
        let mut ros = MockExecutor::new();
        let talker = ros.add_node::<Talker>("talker")?;
        assert!(heard_after(&mut ros, &talker, &[Transition::Configure])?.is_empty());
        assert_eq!(
            heard_after(&mut ros, &talker, &[Transition::Activate])?,
            ["Hello 1", "Hello 2", "Hello 3"]
        );
        assert!(heard_after(&mut ros, &talker, &[Transition::Deactivate])?.is_empty());
        Ok(())
    }

    #[test]
    fn the_count_survives_a_pause_but_not_a_cleanup() -> Result {
        use Transition::{Activate, Cleanup, Configure, Deactivate};
        let mut ros = MockExecutor::new();
        let talker = ros.add_node::<Talker>("talker")?;
        heard_after(&mut ros, &talker, &[Configure, Activate])?;
        assert_eq!(
            heard_after(&mut ros, &talker, &[Deactivate, Activate])?[0],
            "Hello 4"
        );
        assert_eq!(
            heard_after(
                &mut ros,
                &talker,
                &[Deactivate, Cleanup, Configure, Activate]
            )?[0],
            "Hello 1"
        );
        Ok(())
    }
}
