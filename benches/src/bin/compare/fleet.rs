//! Bonded nodes, a process each, under a manager.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use rclrs_lifecycle::{
    plain::PlainClient,
    prelude::*,
    ros_env::{
        lifecycle_msgs::{msg::TransitionEvent, srv::GetState},
        nav2_msgs::srv::{ManageLifecycleNodes, ManageLifecycleNodes_Request as Command},
        std_msgs::msg::UInt8MultiArray,
        std_srvs::srv::Trigger,
    },
};

use crate::{
    client::{call, first_reply, millis, Client, Lifecycle, PATIENCE, SETTLING_TIME},
    process::Process,
    side::{manager, Kind, Side},
    Figures,
};

/// Jazzy's Nav2 manager beats at this period and has no setting for it, so everything else does too.
const HEARTBEAT: f64 = 0.1;
/// Humble's message has no names for these, and its manager ignores them.
const CONFIGURE_AND_CLEANUP: [u8; 2] = [5, 6];
const IDLE_TIME: Duration = Duration::from_secs(2);

struct Fleet {
    manager: Process,
    nodes: Vec<Process>,
    manage: PlainClient<ManageLifecycleNodes>,
}

fn names(count: u32) -> Vec<String> {
    (0..count).map(|i| format!("node{i}")).collect()
}

impl Fleet {
    fn spawn(
        client: &Client,
        side: &Side,
        manager: Process,
        work: &str,
        count: u32,
    ) -> Result<Self> {
        let mut fleet = Self {
            manager,
            nodes: Vec::new(),
            manage: client
                .node
                .create_client("lifecycle_manager/manage_nodes")?,
        };
        for name in names(count) {
            fleet.nodes.push(side.node(&name, work, 0, HEARTBEAT)?);
        }
        Ok(fleet)
    }

    /// Returns once discovery is over, so that no figure includes it.
    fn start(client: &Client, side: &Side, under: Kind, work: &str, count: u32) -> Result<Self> {
        let manager = manager(under, &names(count), HEARTBEAT, false)?;
        let fleet = Self::spawn(client, side, manager, work, count)?;
        for name in names(count) {
            first_reply(
                &client
                    .node
                    .create_client::<GetState>(&format!("{name}/get_state"))?,
            )?;
        }
        first_reply(
            &client
                .node
                .create_client::<Trigger>("lifecycle_manager/is_active")?,
        )?;
        // The only way to know that a manager has discovered every node. It involves no bond.
        for command in CONFIGURE_AND_CLEANUP {
            call(&fleet.manage, Command { command })?;
        }
        let started = Instant::now();
        while fleet.load(3 * SETTLING_TIME)?.0 > 0.5 * f64::from(count) + 2.0 {
            ensure!(started.elapsed() < PATIENCE, "discovery never came to rest");
        }
        Ok(fleet)
    }

    /// The CPU that the nodes and the manager use over this time, in percent of one core.
    fn load(&self, time: Duration) -> Result<(f64, f64)> {
        let used = || {
            Result::<_>::Ok((
                self.nodes
                    .iter()
                    .map(Process::cpu_time)
                    .sum::<Result<Duration>>()?,
                self.manager.cpu_time()?,
            ))
        };
        let (before, started) = (used()?, Instant::now());
        std::thread::sleep(time);
        let (time, after) = (started.elapsed(), used()?);
        let percent = |used: Duration| 100.0 * used.div_duration_f64(time);
        Ok((percent(after.0 - before.0), percent(after.1 - before.1)))
    }

    fn command(&self, command: u8) -> Result<f64> {
        let (response, time) = call(&self.manage, Command { command })?;
        ensure!(response.success, "the manager failed at command {command}");
        Ok(millis(time))
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.manager.interrupt();
        self.nodes.iter_mut().for_each(Process::interrupt);
    }
}

pub fn own_manager(side: &Side, count: u32) -> Result<Figures> {
    let client = Client::new()?;
    let fleet = Fleet::start(&client, side, side.kind, "none", count)?;
    let startup = fleet.command(Command::STARTUP)?;
    // Young bonds beat faster.
    std::thread::sleep(Duration::from_millis(500));
    let (nodes, manager) = fleet.load(IDLE_TIME)?;
    let memory = fleet
        .nodes
        .iter()
        .map(Process::resident_kib)
        .sum::<Result<f64>>()?
        / 1024.0;
    Ok(vec![
        (format!("STARTUP of {count}"), "ms", startup),
        (
            format!("RESET of {count}"),
            "ms",
            fleet.command(Command::RESET)?,
        ),
        (
            format!("Idle CPU of {count} and their manager"),
            "%",
            nodes + manager,
        ),
        (
            format!("Idle CPU of one node among {count}"),
            "%",
            nodes / f64::from(count),
        ),
        (
            format!("Memory of one node among {count}"),
            "MiB",
            memory / f64::from(count),
        ),
    ])
}

pub fn nav2_manager(side: &Side, count: u32) -> Result<Figures> {
    let client = Client::new()?;
    let fleet = Fleet::start(&client, side, Kind::Nav2, "none", count)?;
    Ok(vec![(
        format!("STARTUP of {count} under Nav2's manager"),
        "ms",
        fleet.command(Command::STARTUP)?,
    )])
}

/// Says when a node next becomes Active. Its event may be sent before the client has discovered it.
fn time_of_activation(node: &Lifecycle) -> Result<Instant> {
    let (sender, replies) = mpsc::channel();
    let started = Instant::now();
    loop {
        if node.get.is_ready() {
            let sender = sender.clone();
            node.get
                .call_then(Default::default(), PATIENCE, move |reply| {
                    if reply.is_ok_and(|reply| reply.current_state.id == State::Active.id()) {
                        let _ = sender.send(Instant::now());
                    }
                });
        }
        if let Ok(time) = replies.recv_timeout(Duration::from_millis(10)) {
            return Ok(time);
        }
        ensure!(started.elapsed() < PATIENCE, "the node never became Active");
    }
}

/// From spawning a manager with `autostart` and its nodes until the last of them is Active.
pub fn cold_start(side: &Side, count: u32) -> Result<Figures> {
    let client = Client::new()?;
    let (last, started) = (
        client.lifecycle(&format!("node{}", count - 1))?,
        Instant::now(),
    );
    let manager = manager(side.kind, &names(count), HEARTBEAT, true)?;
    let _fleet = Fleet::spawn(&client, side, manager, "none", count)?;
    let time = time_of_activation(&last)? - started;
    Ok(vec![(
        format!("Spawn {count} and their manager, until Active"),
        "ms",
        millis(time),
    )])
}

/// From killing the last node and spawning another in its place until that one is Active.
pub fn respawn(side: &Side, count: u32) -> Result<Figures> {
    let (client, name) = (Client::new()?, format!("node{}", count - 1));
    let last = client.lifecycle(&name)?;
    let mut fleet = Fleet::start(&client, side, side.kind, "none", count)?;
    fleet.command(Command::STARTUP)?;
    std::thread::sleep(5 * SETTLING_TIME);
    fleet.nodes.pop().map_or(Ok(()), |mut node| node.kill())?;
    let started = Instant::now();
    fleet.nodes.push(side.node(&name, "none", 0, HEARTBEAT)?);
    let time = time_of_activation(&last)? - started;
    Ok(vec![(
        format!("Respawn one of {count}, until Active"),
        "ms",
        millis(time),
    )])
}

/// From the message that makes the first node fail until every other one has said that it is Inactive.
pub fn fault(side: &Side, count: u32) -> Result<Figures> {
    let client = Client::new()?;
    let trigger = client
        .node
        .create_publisher::<UInt8MultiArray>("node0/fault")?;
    let events = |name| client.inbox::<TransitionEvent>(&format!("{name}/transition_event"));
    let others = names(count)
        .into_iter()
        .skip(1)
        .map(events)
        .collect::<Result<Vec<_>>>()?;
    let fleet = Fleet::start(&client, side, side.kind, "fault", count)?;
    fleet.command(Command::STARTUP)?;
    std::thread::sleep(5 * SETTLING_TIME);
    let raised = Instant::now();
    trigger.publish(UInt8MultiArray::default())?;
    let mut last = raised;
    for events in others {
        last = last.max(loop {
            let (event, came) = events.next()?;
            if came > raised && event.goal_state.id == State::Inactive.id() {
                break came;
            }
        });
    }
    Ok(vec![(
        format!("A fault until the other {} are Inactive", count - 1),
        "ms",
        millis(last - raised),
    )])
}
