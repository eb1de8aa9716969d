//! Real threads and real clocks.

use std::{
    panic::{catch_unwind, AssertUnwindSafe},
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context as _;

use crate::{
    transport::{Bell, GraphChanges, MakeActor, Platform, Step, TaskBody},
    Result,
};

pub(super) struct Threads {
    started: Instant,
    graph_changes: GraphChanges,
}

impl Threads {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            graph_changes: GraphChanges::default(),
        }
    }
}

/// Starts a thread whose panic ends the process: a node that lost one would look alive and be deaf.
pub(super) fn spawn_vital(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>> {
    std::thread::Builder::new()
        .name(name.into())
        // As much as a main thread, where a C++ node's callbacks would run.
        .stack_size(8 << 20)
        .spawn(|| catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| std::process::abort()))
        .with_context(|| format!("cannot start the thread {name}"))
}

fn park(started: Instant, bell: &Bell, deadline: Option<Duration>) {
    bell.wait(deadline.and_then(|deadline| started.checked_add(deadline)));
}

impl Platform for Threads {
    fn steady_now(&self) -> Duration {
        self.started.elapsed()
    }

    fn system_now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn spawn(
        &self,
        name: &str,
        bell: Arc<Bell>,
        make: MakeActor,
    ) -> Result<Option<JoinHandle<()>>> {
        let started = self.started;
        let body = move || {
            let mut actor = make();
            loop {
                match actor.step() {
                    Step::Again => {}
                    Step::Idle(deadline) => park(started, &bell, deadline),
                    Step::Done => return,
                }
            }
        };
        spawn_vital(name, body).map(Some)
    }

    fn spawn_task(&self, name: &str, body: TaskBody) -> Result {
        spawn_vital(&crate::printable(name), body).map(drop)
    }

    fn park(&self, bell: &Bell, deadline: Option<Duration>) {
        park(self.started, bell, deadline);
    }

    fn unique_id(&self) -> [u8; 16] {
        uuid::Uuid::new_v4().into_bytes()
    }

    fn graph_changes(&self) -> &GraphChanges {
        &self.graph_changes
    }
}
