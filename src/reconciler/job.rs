//! Runs one command or recovery at a time: its passes, their order, and the undoing of a failure.

use std::{fmt, time::Duration};

use rclrs_lifecycle::{LogLevel, Transition};

use super::{
    command::Goal, failure, tracker::Progress, Cause, Command, CommandError, Failure, Output,
    Reconciler, Ticket,
};

const MOST_WAITING_COMMANDS: usize = 64;

pub(super) struct Job {
    /// `None` for a recovery.
    command: Option<Command>,
    ticket: Option<Ticket>,
    started_at: Duration,
    /// The current pass and those after it.
    passes: &'static [Goal],
    stopping: bool,
    parts: Vec<Part>,
}

/// One node's part in a job.
#[derive(Clone, Default)]
struct Part {
    included: bool,
    was_up: bool,
    activated: bool,
    /// When its turn came in this pass.
    turn_since: Option<Duration>,
    /// Whether the others have stopped waiting for it.
    passed_over: bool,
    failure: Option<Failure>,
}

impl Job {
    /// Whether it is to activate `node`, and has not yet failed.
    pub(super) fn brings_up(&self, node: usize) -> bool {
        self.passes.contains(&Goal::Active) && self.includes(node)
    }

    pub(super) fn includes(&self, node: usize) -> bool {
        self.parts[node].included
    }

    /// Fails the job because of a node that was lost while it ran.
    pub(super) fn fail(&mut self, node: usize, failure: Failure) {
        self.parts[node].failure = Some(failure);
    }

    fn has_failed(&self) -> bool {
        self.parts.iter().any(|part| part.failure.is_some())
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.command {
            Some(command) => command.fmt(f),
            None => f.write_str("Recovery"),
        }
    }
}

impl Reconciler {
    /// Commands wait their turn, except that one that stops the group overrides all that start it.
    pub(super) fn enqueue(&mut self, command: Command, ticket: Ticket) {
        if command.stops() {
            (self.calling_roll, self.adopting) = (false, false);
            let running = self
                .job
                .take_if(|job| !job.command.is_some_and(Command::stops));
            let mut overridden = Vec::from_iter(running.map(|job| (job.to_string(), job.ticket)));
            self.queue.retain(|(waiting, ticket)| {
                overridden.extend((!waiting.stops()).then(|| (waiting.to_string(), *ticket)));
                waiting.stops()
            });
            for (name, ticket) in overridden {
                self.reply(&name, ticket, CommandError::Interrupted(command));
            }
        }
        if self.queue.len() < MOST_WAITING_COMMANDS {
            self.queue.push_back((command, Some(ticket)));
        } else {
            self.reply(&command.to_string(), Some(ticket), CommandError::Busy);
        }
    }

    fn reply(&mut self, name: &str, ticket: Option<Ticket>, error: CommandError) {
        self.io.log(
            LogLevel::Warn,
            format!("{name} was not carried out: {error}"),
        );
        self.io
            .outputs
            .extend(ticket.map(|ticket| Output::Finished(ticket, Err(error))));
    }

    /// Returns whether a job or a pass began or ended, after which there may be more to do.
    pub(super) fn advance_job(&mut self) -> bool {
        let Some(mut job) = self.job.take() else {
            self.job = self.next_job();
            return self.job.is_some();
        };
        let pass_is_over = match job.stopping {
            true => self.go_down(&mut job),
            false => job.has_failed() || self.go_up(&mut job),
        };
        if pass_is_over {
            job.passes = &job.passes[1..];
            if !job.stopping && job.has_failed() {
                self.roll_back(&mut job);
            }
            self.begin_pass(&mut job);
        }
        match job.passes {
            [] => self.finish(job),
            _ => self.job = Some(job),
        }
        pass_is_over
    }

    fn next_job(&mut self) -> Option<Job> {
        let now = self.io.clock.now();
        let (command, ticket, included) = match self.queue.pop_front() {
            Some((command, ticket)) => (Some(command), ticket, vec![true; self.members.len()]),
            None => (None, None, self.recoverable_members()?),
        };
        let stopping = command.is_some_and(Command::stops);
        let mut parts = Vec::new();
        for (member, included) in self.members.iter_mut().zip(included) {
            parts.push(Part {
                included,
                was_up: member.up_since.is_some(),
                ..Part::default()
            });
            if !included {
                continue;
            }
            member.tracker.start_over(now);
            member.tracker.look_again(now);
            // `autostart` has no caller to try again, and DDS can take many seconds to repair a lost packet.
            if command.is_some() && ticket.is_none() {
                member.tracker.take_time();
            }
            if command != Some(Command::Configure) {
                member.loss = None;
                member.wanted = !stopping;
            }
            if command.is_some() && member.loss.is_none() {
                (member.crashes, member.failure) = (0, None);
            }
            if stopping {
                member.up_since = None;
            }
        }
        let passes = command.unwrap_or(Command::Startup).passes();
        let job = Job {
            command,
            ticket,
            started_at: now,
            passes,
            stopping,
            parts,
        };
        self.io.log(LogLevel::Info, format!("{job} begins"));
        Some(job)
    }

    fn begin_pass(&mut self, job: &mut Job) {
        for (part, member) in job.parts.iter_mut().zip(&mut self.members) {
            part.turn_since = part.turn_since.filter(|_| part.passed_over);
            // An error on the way down leaves a node Unconfigured, from where it can be shut down.
            let errored = |failure: &mut Failure| failure.cause == Cause::Errored;
            if job.passes == [Goal::Finalized] && part.failure.take_if(errored).is_some() {
                member.tracker.start_over(self.io.clock.now());
            }
        }
    }

    /// Moves each node whose dependencies are there. Returns whether all are, or one has failed.
    fn go_up(&mut self, job: &mut Job) -> bool {
        let (goal, now) = (job.passes[0], self.io.clock.now());
        let mut done = Vec::from_iter(job.parts.iter().map(|part| !part.included));
        for (node, part) in job
            .parts
            .iter_mut()
            .enumerate()
            .filter(|(_, part)| part.included)
        {
            let member = &mut self.members[node];
            if goal != Goal::Seen && !self.config.nodes[node].needs.iter().all(|&need| done[need]) {
                continue;
            }
            if !member.must_stop
                && member.tracker.step(&mut self.io, goal) == Some(Transition::Activate)
            {
                member.bond.expect_new_instance(now);
                part.activated = true;
            }
            match member.tracker.progress(&mut self.io, goal) {
                Progress::Done if goal == Goal::Seen || !member.must_stop => {
                    done[node] = true;
                    if goal == Goal::Active && member.up_since.is_none() {
                        member.start_watching(now);
                    }
                }
                Progress::Done | Progress::Working => {}
                Progress::Failed(setback) => {
                    part.failure = Some(self.name_failure(node, setback));
                    // All missing nodes are named at once, but nothing more is started.
                    if goal != Goal::Seen {
                        break;
                    }
                }
            }
        }
        job.has_failed() || done.iter().all(|done| *done)
    }

    /// Moves each node whose dependants are there, have failed or have had their time. Returns
    /// whether the next pass may begin.
    fn go_down(&mut self, job: &mut Job) -> bool {
        let (goal, now) = (job.passes[0], self.io.clock.now());
        let mut held_up = vec![false; job.parts.len()];
        let mut over = true;
        for (node, part) in job.parts.iter_mut().enumerate().rev() {
            let mut holds_others = held_up[node];
            if !held_up[node] && part.included && part.failure.is_none() {
                let tracker = &mut self.members[node].tracker;
                let turn_since = *part.turn_since.get_or_insert_with(|| {
                    tracker.be_patient(now);
                    now
                });
                tracker.step(&mut self.io, goal);
                match tracker.progress(&mut self.io, goal) {
                    Progress::Done => part.passed_over = false,
                    Progress::Failed(setback) => {
                        part.failure = Some(self.name_failure(node, setback))
                    }
                    Progress::Working => {
                        part.passed_over = part.passed_over
                            || tracker.seems_dead(&mut self.io)
                            || self
                                .io
                                .clock
                                .reached(turn_since + self.config.service_timeout);
                        holds_others = !part.passed_over;
                        over &= part.passed_over && job.passes.len() > 1;
                    }
                }
            }
            for &need in &self.config.nodes[node].needs {
                held_up[need] |= holds_others;
            }
        }
        over
    }

    /// Turns a job that failed on the way up into one that deactivates what it activated.
    fn roll_back(&mut self, job: &mut Job) {
        let now = self.io.clock.now();
        (job.stopping, job.passes) = (true, &[Goal::Stopped]);
        for (part, member) in job.parts.iter_mut().zip(&mut self.members) {
            if !part.included {
                continue;
            }
            if !part.was_up {
                member.up_since = None;
            }
            member.tracker.start_over(now);
            part.included = part.activated;
        }
    }

    fn finish(&mut self, job: Job) {
        let now = self.io.clock.now();
        let name = job.to_string();
        let activates = job.command.is_some_and(Command::activates);
        let failures = Vec::from_iter(job.parts.iter().filter_map(|part| part.failure.clone()));
        let result = if failures.is_empty() {
            let took = (now - job.started_at).as_secs_f64() * 1e3;
            let news = if self.is_active() {
                ". Managed nodes are active"
            } else {
                ""
            };
            self.io
                .log(LogLevel::Info, format!("{name} took {took:.1} ms{news}"));
            Ok(())
        } else {
            self.io.log(
                LogLevel::Error,
                format!("{name} failed: {}", failure::join(&failures)),
            );
            Err(CommandError::Failed(failures))
        };
        for (node, part) in job.parts.into_iter().enumerate() {
            if activates && self.members[node].up_since.is_none() {
                self.give_up_on(node);
            }
            let member = &mut self.members[node];
            let Some(failure) = part.failure else {
                continue;
            };
            // One that cannot be reached now must not carry on when it wakes.
            if job.stopping && part.included && failure.cause != Cause::Refused {
                member.stop(now);
            }
            if job.command.is_none() && member.wanted && member.loss.is_none() {
                self.lose(node, failure);
            } else {
                member.failure.get_or_insert(failure);
            }
        }
        self.io
            .outputs
            .extend(job.ticket.map(|ticket| Output::Finished(ticket, result)));
    }
}
