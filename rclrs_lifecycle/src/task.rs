//! Long work that runs beside a node's callbacks, and ends with its activation.

mod relay;
mod supervisor;
mod token;

use std::sync::Arc;

use anyhow::ensure;
use parking_lot::Mutex;

pub use self::token::StopToken;
pub(crate) use self::{
    relay::Relay,
    supervisor::{Job, Supervisor},
};
use crate::{
    context::{Entity, EntityId},
    Context, LifecycleNode, Result, State,
};

/// Names a task, for [`Context::stop_task`]. Dropping it changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task(EntityId);

struct TaskEntity<T, F> {
    supervisor: Arc<Supervisor>,
    /// Held back until the node is Active, which is later than its entities open.
    unstarted: Option<Job>,
    stop: StopToken,
    value: Arc<Mutex<Option<T>>>,
    then: Option<F>,
}

impl<N, T, F: FnOnce(&mut N, &mut Context<N>, T) -> Result> Entity<N> for TaskEntity<T, F> {
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        if let Some(job) = self.unstarted.take() {
            self.supervisor.start(job);
        }
        let value = self.value.lock().take();
        if let Some((value, then)) = value.and_then(|value| Some((value, self.then.take()?))) {
            then(node, ctx, value)?;
        }
        Ok(false)
    }

    fn is_finished(&self) -> bool {
        self.then.is_none()
    }

    fn open(&mut self) -> usize {
        self.unstarted.is_some().into()
    }

    fn close(&mut self) {
        self.stop.revoke();
    }

    fn can_reopen(&self) -> bool {
        false
    }
}

impl<T, F> Drop for TaskEntity<T, F> {
    fn drop(&mut self) {
        self.stop.revoke();
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Runs `work` on a thread of its own, where it may take as long as it likes. From `on_activate`,
    /// it starts once the node is Active.
    ///
    /// When the node leaves Active, the token is stopped and whatever the task publishes is dropped, for
    /// good. No transition waits for it. Until then, its panic or `Err` leads to error processing.
    ///
    /// # Errors
    /// If the node is neither Active nor in `on_activate`.
    pub fn spawn_task(
        &mut self,
        name: &str,
        work: impl FnOnce(&StopToken) -> Result + Send + 'static,
    ) -> Result<Task> {
        self.spawn_task_then(name, work, |_, _, ()| Ok(()))
    }

    /// Like [`spawn_task`](Self::spawn_task), and hands what `work` returns to `then` on the node's
    /// thread, unless the task has been stopped by then.
    pub fn spawn_task_then<T: Send + 'static>(
        &mut self,
        name: &str,
        work: impl FnOnce(&StopToken) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut N, &mut Self, T) -> Result + 'static,
    ) -> Result<Task> {
        let is_activating = self.state() == State::Activating && self.control.gate.is_open();
        ensure!(
            self.entities.is_open || is_activating,
            "cannot start the task {name} while {}: tasks run only while Active, so start it in on_activate or a callback",
            self.state()
        );
        let name = format!("task {name}");
        self.add_entity(name.clone(), true, |ctx, wake| {
            let (stop, value) = (ctx.tasks.token(), Arc::new(Mutex::new(None)));
            let returned = Arc::clone(&value);
            let job = Job::new(name, stop.clone(), move |task| {
                let value = task.run(work);
                *returned.lock() = value;
                wake();
            });
            let unstarted = if ctx.entities.is_open {
                ctx.tasks.start(job);
                None
            } else {
                Some(job)
            };
            Ok(TaskEntity {
                supervisor: Arc::clone(&ctx.tasks),
                unstarted,
                stop,
                value,
                then: Some(then),
            })
        })
        .map(Task)
    }

    /// Stops a task as deactivation would, without waiting for it. One that has ended is left alone.
    pub fn stop_task(&mut self, task: Task) {
        self.entities.remove(task.0);
    }
}
