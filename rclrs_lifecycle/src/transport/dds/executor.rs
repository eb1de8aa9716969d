//! The rclrs executor, which runs only what a user creates on the plain rclrs node.
//!
//! Its threads start when a user first asks for that node, so other programs do not pay for them.

use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc, Arc,
    },
    thread::JoinHandle,
};

use futures::{
    channel::mpsc::{unbounded, UnboundedSender},
    future::{AbortHandle, BoxFuture},
    StreamExt,
};
use parking_lot::Mutex;
use rclrs::{
    ActivityListenerCallback, ExecutorChannel, ExecutorRuntime, ExecutorWorkerOptions,
    GuardCondition, PayloadTask, RclrsError, SpinConditions, WaitSet, Waitable,
    WeakActivityListener, WorkerChannel,
};

use super::{adopt, platform::spawn_vital};
use crate::Result;

type Body = Box<dyn FnOnce() + Send>;

pub(super) struct Executor {
    futures: UnboundedSender<BoxFuture<'static, ()>>,
    stop_futures: AbortHandle,
    is_closed: Arc<AtomicBool>,
    threads: Mutex<Threads>,
}

#[derive(Default)]
struct Threads {
    is_started: bool,
    unstarted: Vec<Body>,
    running: Vec<JoinHandle<()>>,
    guards: Vec<Arc<GuardCondition>>,
}

impl Threads {
    fn start(&mut self) -> Result {
        self.is_started = true;
        while let Some(body) = self.unstarted.pop() {
            self.running.push(spawn_vital("rclrs", body)?);
        }
        Ok(())
    }
}

impl Executor {
    pub(super) fn new() -> Arc<Self> {
        let (futures, queue) = unbounded();
        let (all, stop_futures) =
            futures::future::abortable(queue.for_each_concurrent(None, |future| future));
        let poll: Body = Box::new(|| futures::executor::block_on(all).unwrap_or(()));
        let threads = Mutex::new(Threads {
            unstarted: vec![poll],
            ..Threads::default()
        });
        Arc::new(Self {
            futures,
            stop_futures,
            is_closed: Arc::default(),
            threads,
        })
    }

    pub(super) fn start(&self) -> Result {
        self.threads.lock().start()
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
        self.stop_futures.abort();
        self.wake_all_wait_sets();
        let threads = std::mem::take(&mut *self.threads.lock());
        for thread in threads.running {
            let _ = thread.join();
        }
    }
}

impl ExecutorChannel for Executor {
    fn create_worker(&self, options: ExecutorWorkerOptions) -> Arc<dyn WorkerChannel> {
        let (work, queue) = mpsc::channel();
        if let Some(guard) = adopt::unless_intercepted_guard(Arc::clone(&options.guard_condition)) {
            let (mut threads, is_closed) = (self.threads.lock(), Arc::clone(&self.is_closed));
            threads.guards.push(guard);
            threads.unstarted.push(Box::new(move || {
                run_worker(options, &queue, &is_closed).expect("an rclrs worker cannot wait")
            }));
            if threads.is_started {
                threads
                    .start()
                    .expect("rclrs has no way to report that a worker did not start");
            }
        }
        Arc::new(Worker {
            work,
            futures: self.futures.clone(),
        })
    }

    fn wake_all_wait_sets(&self) {
        for guard in &self.threads.lock().guards {
            let _ = guard.trigger();
        }
    }
}

/// Gives rclrs the channel. Nobody spins this runtime: its threads run by themselves.
pub(super) struct SelfSpinning(pub(super) Arc<Executor>);

impl ExecutorRuntime for SelfSpinning {
    fn channel(&self) -> Arc<dyn ExecutorChannel> {
        self.0.clone()
    }

    fn spin(&mut self, _: SpinConditions) -> Vec<RclrsError> {
        Vec::new()
    }

    fn spin_async(
        self: Box<Self>,
        _: SpinConditions,
    ) -> BoxFuture<'static, (Box<dyn ExecutorRuntime>, Vec<RclrsError>)> {
        Box::pin(async { (self as _, Vec::new()) })
    }
}

enum Work {
    Wait(Waitable),
    Run(PayloadTask),
    Listen(WeakActivityListener),
}

/// rclrs triggers the worker's guard condition after it has sent work. A send fails only once closed.
struct Worker {
    work: mpsc::Sender<Work>,
    futures: UnboundedSender<BoxFuture<'static, ()>>,
}

impl WorkerChannel for Worker {
    fn add_to_wait_set(&self, waitable: Waitable) {
        if let Some(waitable) = adopt::unless_intercepted(waitable) {
            let _ = self.work.send(Work::Wait(waitable));
        }
    }

    fn add_async_task(&self, future: BoxFuture<'static, ()>) {
        if let Some(future) = adopt::unless_intercepted_future(future) {
            let _ = self.futures.unbounded_send(future);
        }
    }

    fn send_payload_task(&self, task: PayloadTask) {
        let _ = self.work.send(Work::Run(task));
    }

    fn add_activity_listener(&self, listener: WeakActivityListener) {
        let _ = self.work.send(Work::Listen(listener));
    }
}

/// Unlike rclrs's own loop, this one goes on after a reply that could not be sent.
fn run_worker(
    mut options: ExecutorWorkerOptions,
    queue: &mpsc::Receiver<Work>,
    is_closed: &AtomicBool,
) -> Result {
    let (mut wait_set, payload) = (WaitSet::new(&options.context)?, &mut *options.payload);
    let mut listeners = Vec::new();
    while !is_closed.load(Ordering::Acquire) {
        for work in queue.try_iter() {
            match work {
                Work::Wait(waitable) => wait_set.add([waitable])?,
                Work::Run(task) => task(payload),
                Work::Listen(listener) => listeners.push(listener),
            }
        }
        listeners.retain(|listener| listener.strong_count() > 0);
        for listener in listeners.iter().filter_map(std::sync::Weak::upgrade) {
            // Taken out of its lock, because a listener may replace itself.
            let mut callback = listener.lock().ok().and_then(|mut slot| slot.take());
            if let Some(ActivityListenerCallback::Listen(listen)) = &mut callback {
                listen(payload);
            }
            if let Ok(mut slot) = listener.lock() {
                *slot = slot.take().or(callback);
            }
        }
        let waited = wait_set.wait(None, |ready, primitive| {
            // SAFETY: rclrs made every primitive of this worker for this worker's payload.
            if let Err(error) = unsafe { primitive.execute(ready, payload) } {
                rclrs::log_error!("rclrs", "{error}");
            }
            Ok(())
        });
        waited.or_else(|error| {
            if error.is_timeout() {
                Ok(())
            } else {
                Err(error)
            }
        })?;
    }
    Ok(())
}
