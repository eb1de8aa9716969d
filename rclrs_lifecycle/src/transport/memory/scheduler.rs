//! Runs a mock's actors on the test's thread, in a fixed order, and moves virtual time.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
    sync::{atomic::Ordering, Arc},
    thread::JoinHandle,
    time::Duration,
};

use super::{tasks::TaskStack, World};
use crate::{
    gate::Role,
    transport::{Actor, Bell, GraphChanges, MakeActor, Platform, Step, TaskBody},
    Result,
};

/// More rounds than this at one instant are nodes that answer each other for ever.
const MOST_ROUNDS_AT_ONE_INSTANT: u32 = 1_000_000;
/// What the system clock reads when a mock is made. Not zero, which in a stamp means "unset".
const SYSTEM_TIME_AT_START: Duration = Duration::from_secs(1_000_000_000);

thread_local! {
    /// Actors need not be `Send`, so a wait finds them through its thread and not through the world.
    static SCHEDULERS: RefCell<Vec<Weak<Scheduler>>> = const { RefCell::new(Vec::new()) };
}

struct Slot {
    bell: Arc<Bell>,
    /// Borrowed while the actor runs, and so also while it waits further up the stack.
    actor: RefCell<Option<Box<dyn Actor>>>,
    deadline: Cell<Option<Duration>>,
}

pub(crate) struct Scheduler {
    pub(crate) world: Arc<World>,
    slots: RefCell<Vec<Rc<Slot>>>,
    /// How many calls of `settle` are on the stack, or were left by a panic.
    depth: Cell<u32>,
    tasks: TaskStack,
    /// Why the test has failed. Kept, because a node takes any panic under its code for its own.
    failure: RefCell<Option<String>>,
}

impl Scheduler {
    pub(crate) fn new() -> Rc<Self> {
        let scheduler = Rc::new(Self {
            world: Arc::default(),
            slots: RefCell::default(),
            depth: Cell::new(0),
            tasks: TaskStack::default(),
            failure: RefCell::default(),
        });
        SCHEDULERS.with_borrow_mut(|schedulers| {
            schedulers.retain(|scheduler| scheduler.strong_count() > 0);
            schedulers.push(Rc::downgrade(&scheduler));
        });
        scheduler
    }

    /// Adds an actor of the test's own.
    pub(crate) fn add(&self, actor: Box<dyn Actor>) {
        self.add_with_bell(Arc::default(), actor);
    }

    fn add_with_bell(&self, bell: Arc<Bell>, actor: Box<dyn Actor>) {
        self.slots.borrow_mut().push(Rc::new(Slot {
            bell,
            actor: RefCell::new(Some(actor)),
            deadline: Cell::new(Some(Duration::ZERO)),
        }));
    }

    /// Drops every actor and unstarted task, which may hold this scheduler.
    pub(crate) fn clear(&self) {
        drop(self.slots.take());
        let tasks = std::mem::take(&mut *self.world.unstarted_tasks.lock());
        drop(tasks);
    }

    /// Fails the test, through any hook, callback or task that is on the stack.
    pub(crate) fn fail(&self, why: String) -> ! {
        self.failure.borrow_mut().get_or_insert_with(|| why.clone());
        panic!("{why}");
    }

    fn pass_on_failure(&self) {
        if let Some(why) = self.failure.borrow().clone() {
            std::panic::resume_unwind(Box::new(why));
        }
    }

    /// Runs the oldest unstarted task to its end. Returns whether there was one.
    fn run_task(&self) -> bool {
        let task = self.world.unstarted_tasks.lock().pop_front();
        let ran = task.map(|(name, body)| self.tasks.run(self.world.now(), name, body));
        self.pass_on_failure();
        ran.is_some()
    }

    /// Gives one step to each actor that has work. Returns whether any had.
    fn round(&self) -> bool {
        let unstarted = std::mem::take(&mut *self.world.unstarted.lock());
        for (bell, make) in unstarted {
            self.add_with_bell(bell, make());
        }
        let mut worked = false;
        let mut index = 0;
        while let Some(slot) = self.next_runnable(&mut index) {
            worked = true;
            let mut actor = slot.actor.borrow_mut();
            slot.deadline.set(None);
            match Role::Ordinary.play(|| actor.as_mut().map_or(Step::Done, |actor| actor.step())) {
                Step::Again => slot.deadline.set(Some(Duration::ZERO)),
                Step::Idle(deadline) => slot.deadline.set(deadline),
                Step::Done => {
                    *actor = None;
                    self.slots
                        .borrow_mut()
                        .retain(|other| !Rc::ptr_eq(other, &slot));
                }
            }
            self.pass_on_failure();
        }
        worked
    }

    fn next_runnable(&self, index: &mut usize) -> Option<Rc<Slot>> {
        let (slots, now) = (self.slots.borrow(), self.world.now());
        while let Some(slot) = slots.get(*index) {
            *index += 1;
            let is_due = slot.deadline.get().is_some_and(|deadline| deadline <= now);
            if slot.actor.try_borrow_mut().is_ok() && (slot.bell.take() || is_due) {
                return Some(Rc::clone(slot));
            }
        }
        None
    }

    /// Runs until nothing is left to do at this instant.
    pub(crate) fn settle(&self) {
        self.depth.set(self.depth.get() + 1);
        let (mut instant, mut rounds) = (self.world.now(), 0);
        while self.round() {
            rounds = if instant == self.world.now() {
                rounds + 1
            } else {
                0
            };
            instant = self.world.now();
            if rounds >= MOST_ROUNDS_AT_ONE_INSTANT {
                self.fail(format!(
                    "the mock ran {rounds} rounds at {instant:?} without coming to rest: callbacks trigger each other for ever"
                ));
            }
        }
        self.depth.set(self.depth.get() - 1);
    }

    /// Whether the actors can still run. They cannot after a panic that came through one of them.
    pub(crate) fn is_intact(&self) -> bool {
        self.depth.get() == 0 && self.failure.borrow().is_none()
    }

    /// Runs, jumping from one deadline to the next, until `is_done` or until the time is `deadline`.
    pub(crate) fn run(&self, deadline: Option<Duration>, mut is_done: impl FnMut() -> bool) {
        loop {
            self.settle();
            if is_done() {
                return;
            }
            // Only now, so that a test can arrange things before a task takes its thread.
            if self.run_task() {
                continue;
            }
            if let Err(why) = self.tasks.count_step(self.world.now()) {
                self.fail(why);
            }
            if deadline.is_some_and(|deadline| self.world.now() >= deadline) {
                return;
            }
            let next = self
                .slots
                .borrow()
                .iter()
                .filter_map(|slot| slot.deadline.get())
                .chain(deadline)
                .min();
            let next = next.and_then(|next| u64::try_from(next.as_nanos()).ok());
            let next = next.unwrap_or_else(|| {
                self.fail(
                    "this wait on the mock can never end: every node is idle and no timer is set"
                        .into(),
                )
            });
            self.world.nanoseconds.fetch_max(next, Ordering::Relaxed);
        }
    }
}

impl World {
    fn scheduler(&self) -> Option<Rc<Scheduler>> {
        let ours = |scheduler: &Rc<Scheduler>| std::ptr::eq(&*scheduler.world, self);
        SCHEDULERS.with_borrow(|all| all.iter().filter_map(Weak::upgrade).find(ours))
    }
}

impl Platform for World {
    fn steady_now(&self) -> Duration {
        self.now()
    }

    fn system_now(&self) -> Duration {
        SYSTEM_TIME_AT_START + self.now()
    }

    fn spawn(
        &self,
        _name: &str,
        bell: Arc<Bell>,
        make: MakeActor,
    ) -> Result<Option<JoinHandle<()>>> {
        self.unstarted.lock().push((bell, make));
        Ok(None)
    }

    fn park(&self, bell: &Bell, deadline: Option<Duration>) {
        self.scheduler()
            .expect("only the thread that owns a live MockExecutor can wait on it")
            .run(deadline, || bell.take());
    }

    fn spawn_task(&self, name: &str, body: TaskBody) -> Result {
        self.unstarted_tasks.lock().push_back((name.into(), body));
        Ok(())
    }

    fn count_work(&self) {
        let Some(scheduler) = self.scheduler() else {
            return;
        };
        if let Some(pause) = scheduler.tasks.count_look() {
            scheduler.run(Some(self.now() + pause), || false);
        }
    }

    fn unique_id(&self) -> [u8; 16] {
        u128::from(self.next_id()).to_le_bytes()
    }

    fn graph_changes(&self) -> &GraphChanges {
        &self.graph_changes
    }
}
