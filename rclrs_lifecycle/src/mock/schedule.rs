//! Lets a test act in the middle of something that holds its thread, such as a task.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use super::MockExecutor;
use crate::{
    error::guarded,
    transport::{memory::Scheduler, Actor, Step},
    wait::Waiter,
};

/// What a [scheduled](MockExecutor::schedule) step returns.
pub struct Scheduled<T> {
    value: Rc<RefCell<Option<T>>>,
    scheduler: Rc<Scheduler>,
}

impl<T> Scheduled<T> {
    /// Advances time until the step has run, if it has not yet, and returns what it returned.
    pub fn wait(self) -> T {
        loop {
            if let Some(value) = self.value.take() {
                return value;
            }
            self.scheduler.run(None, || self.value.borrow().is_some());
        }
    }
}

struct Appointment<F> {
    due: Duration,
    ros: MockExecutor,
    step: Option<F>,
}

impl<F: FnOnce(&mut MockExecutor)> Actor for Appointment<F> {
    fn step(&mut self) -> Step {
        let Some(step) = self.step.take_if(|_| self.ros.elapsed() >= self.due) else {
            return Step::Idle(Some(self.due));
        };
        // Left to itself, a failed assertion would unwind into a task and pass for that task's panic.
        let ran = guarded(|| {
            Waiter::new(&Arc::default(), || None).play(|| step(&mut self.ros));
            Ok(())
        });
        if let Err(error) = ran {
            self.ros.scheduler.fail(format!("a scheduled step {error}"));
        }
        Step::Done
    }
}

impl MockExecutor {
    /// Runs `step` once virtual time has moved on by `delay`, whatever is moving it.
    ///
    /// A task starts when the test next lets time pass, and then holds the test's thread until it ends.
    /// So this is how a test cancels, preempts, publishes or deactivates in the middle of one.
    pub fn schedule<T: 'static>(
        &mut self,
        delay: Duration,
        step: impl FnOnce(&mut Self) -> T + 'static,
    ) -> Scheduled<T> {
        let value = Rc::new(RefCell::new(None));
        let returned = Rc::clone(&value);
        self.scheduler.add(Box::new(Appointment {
            due: self.host.platform.deadline(delay),
            ros: self.borrowed(),
            step: Some(move |ros: &mut Self| drop(returned.replace(Some(step(ros))))),
        }));
        Scheduled {
            value,
            scheduler: Rc::clone(&self.scheduler),
        }
    }
}
