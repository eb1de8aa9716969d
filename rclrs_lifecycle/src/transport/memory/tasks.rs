//! Runs a mock's tasks inline, and notices one that will never end.

use std::{
    cell::RefCell,
    collections::VecDeque,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::transport::TaskBody;

/// A task that only computes must be interruptible too, so its looks at the token take virtual time.
const LOOKS_PER_PAUSE: u32 = 100;
const PAUSE: Duration = Duration::from_millis(1);
const LONGEST_TASK: Duration = Duration::from_secs(3600);
const MOST_STEPS: u32 = 500_000;
/// For a task that blocks in real time, where the other limits would take days to reach.
const LONGEST_IN_REAL_TIME: Duration = Duration::from_secs(120);

/// The tasks that have been spawned, and wait for the test to let time pass.
pub(super) type Unstarted = Mutex<VecDeque<(String, TaskBody)>>;

/// The tasks on the stack. Only the last one can go on.
#[derive(Default)]
pub(super) struct TaskStack(RefCell<Vec<Running>>);

struct Running {
    name: String,
    since: Duration,
    since_in_real_time: Instant,
    looks: u32,
    steps: u32,
}

impl TaskStack {
    pub(super) fn run(&self, now: Duration, name: String, body: TaskBody) {
        self.0.borrow_mut().push(Running {
            name,
            since: now,
            since_in_real_time: Instant::now(),
            looks: 0,
            steps: 0,
        });
        body();
        self.0.borrow_mut().pop();
    }

    /// Counts a look at a stop token, and returns the time that is now due for such work.
    pub(super) fn count_look(&self) -> Option<Duration> {
        let mut stack = self.0.borrow_mut();
        let task = stack.last_mut()?;
        task.looks = (task.looks + 1) % LOOKS_PER_PAUSE;
        (task.looks == 0).then_some(PAUSE)
    }

    /// Counts a step of virtual time, and says what is wrong if the running task has had too many.
    pub(super) fn count_step(&self, now: Duration) -> Result<(), String> {
        let mut stack = self.0.borrow_mut();
        let Some(task) = stack.last_mut() else {
            return Ok(());
        };
        task.steps += 1;
        let taken = now - task.since;
        if taken <= LONGEST_TASK
            && task.steps <= MOST_STEPS
            && task.since_in_real_time.elapsed() <= LONGEST_IN_REAL_TIME
        {
            return Ok(());
        }
        Err(format!(
            "the {} has not ended after {taken:?} of virtual time. On the mock a task runs to its end once time passes: \
             before that, use MockExecutor::schedule to arrange for what stops it",
            task.name
        ))
    }
}
