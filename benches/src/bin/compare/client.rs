//! The one client that times every side.

use std::{
    sync::mpsc::{self, Receiver},
    time::{Duration, Instant},
};

use rclrs_lifecycle::{
    plain::{PlainClient, PlainNode, Registration},
    prelude::*,
    rclrs::{InitOptions, MessageIDL, ServiceIDL},
    ros_env::lifecycle_msgs::srv::{ChangeState, ChangeState_Request, GetState},
    Runtime,
};

use crate::{process::Process, side::Side, Figures};

pub const PATIENCE: Duration = Duration::from_secs(30);
/// Discovery goes on for a moment after the first reply.
pub const SETTLING_TIME: Duration = Duration::from_millis(100);

pub struct Client {
    pub node: PlainNode,
    _runtime: Runtime,
}

/// A subscription's messages, each with the time at which it came.
pub struct Inbox<T> {
    pub messages: Receiver<(T, Instant)>,
    _subscription: Registration,
}

impl<T> Inbox<T> {
    pub fn next(&self) -> Result<(T, Instant)> {
        self.messages
            .recv_timeout(PATIENCE)
            .context("no message came")
    }
}

impl Client {
    pub fn new() -> Result<Self> {
        let runtime = Runtime::new([], InitOptions::new())?;
        Ok(Self {
            node: runtime.add_plain_node("client")?,
            _runtime: runtime,
        })
    }

    pub fn inbox<T: MessageIDL>(&self, topic: &str) -> Result<Inbox<T>> {
        let (sender, messages) = mpsc::channel();
        let subscription = self.node.create_subscription(topic, move |message| {
            drop(sender.send((message, Instant::now())))
        })?;
        Ok(Inbox {
            messages,
            _subscription: subscription,
        })
    }

    pub fn lifecycle(&self, node: &str) -> Result<Lifecycle> {
        Ok(Lifecycle {
            get: self.node.create_client(&format!("{node}/get_state"))?,
            change: self.node.create_client(&format!("{node}/change_state"))?,
        })
    }

    /// Starts a lone node without a bond, and waits until it answers.
    pub fn start(&self, side: &Side, work: &str, count: u32) -> Result<(Process, Lifecycle)> {
        let lifecycle = self.lifecycle("node")?;
        let process = side.node("node", work, count, 0.0)?;
        first_reply(&lifecycle.get)?;
        std::thread::sleep(SETTLING_TIME);
        Ok((process, lifecycle))
    }

    pub fn start_active(&self, side: &Side, work: &str, count: u32) -> Result<Process> {
        let (process, lifecycle) = self.start(side, work, count)?;
        lifecycle.change(CONFIGURE)?;
        lifecycle.change(ACTIVATE)?;
        std::thread::sleep(SETTLING_TIME);
        Ok(process)
    }
}

pub const CONFIGURE: u8 = 1;
pub const CLEANUP: u8 = 2;
pub const ACTIVATE: u8 = 3;
pub const DEACTIVATE: u8 = 4;

pub struct Lifecycle {
    pub get: PlainClient<GetState>,
    pub change: PlainClient<ChangeState>,
}

pub fn transition(id: u8) -> ChangeState_Request {
    let mut request = ChangeState_Request::default();
    request.transition.id = id;
    request
}

impl Lifecycle {
    pub fn change(&self, id: u8) -> Result<Duration> {
        let (response, time) = call(&self.change, transition(id))?;
        ensure!(response.success, "transition {id} failed");
        Ok(time)
    }
}

/// The response, and the time until the client's callback had it.
pub fn call<S: ServiceIDL>(
    client: &PlainClient<S>,
    request: S::Request,
) -> Result<(S::Response, Duration)> {
    let ((sender, receiver), sent) = (mpsc::sync_channel(1), Instant::now());
    client.call_then(request, PATIENCE, move |response| {
        drop(sender.send((response, sent.elapsed())))
    });
    let (response, time) = receiver.recv()?;
    Ok((response?, time))
}

/// Asks again and again, because a request or reply can be lost while discovery is under way.
pub fn first_reply<S: ServiceIDL>(client: &PlainClient<S>) -> Result {
    let ((sender, replies), started) = (mpsc::channel(), Instant::now());
    let mut pause = Duration::from_micros(500);
    while replies.recv_timeout(pause).is_err() {
        ensure!(
            started.elapsed() < PATIENCE,
            "{} never answered",
            client.service()
        );
        if client.is_ready() {
            let sender = sender.clone();
            client.call_then(S::Request::default(), PATIENCE, move |reply| {
                drop(reply.map(|_| sender.send(())))
            });
            pause = Duration::from_millis(50);
        }
    }
    Ok(())
}

pub fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * fraction).round() as usize]
}

pub fn percentiles(name: &str, times: impl IntoIterator<Item = Duration>) -> Figures {
    let mut micros: Vec<_> = times
        .into_iter()
        .map(|time| time.as_secs_f64() * 1e6)
        .collect();
    [50, 99]
        .map(|p| {
            (
                format!("{name}, p{p}"),
                "µs",
                quantile(&mut micros, f64::from(p) / 100.0),
            )
        })
        .into()
}

/// Times `count` round trips, one after the other, after a tenth as many to warm up.
pub fn round_trips(
    name: &str,
    count: u32,
    mut one: impl FnMut() -> Result<Duration>,
) -> Result<Figures> {
    (0..count / 10).try_for_each(|_| one().map(drop))?;
    Ok(percentiles(
        name,
        (0..count).map(|_| one()).collect::<Result<Vec<_>>>()?,
    ))
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
