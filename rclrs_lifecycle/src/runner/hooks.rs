//! Which hooks a transition runs, in which order, and what their results mean.

use std::sync::Arc;

use super::Runner;
use crate::{
    control::Exit,
    error::{guarded, Panicked},
    gate::Role,
    parameter::ParameterScope as Scope,
    state::Outcome,
    wait::Waiter,
    Cause, Context, Error, Failure, FailureKind, Fault, LifecycleNode, Origin, Recovery, Refusal,
    Result, Transition,
};

/// `Ok` also after an error, which has been raised and will decide the edge.
type Verdict = Result<(), Failure>;

fn is_fault(error: &Error) -> bool {
    error.is::<Fault>() || error.is::<Panicked>()
}

fn is_refusal(error: &Error) -> bool {
    error.is::<Refusal>() && !is_fault(error)
}

fn failed(hook: Transition, error: &Error) -> Failure {
    Failure::new(
        FailureKind::Failed,
        format_args!("{}: {error:#}", Origin::Hook(hook)),
    )
}

impl<N: LifecycleNode> Runner<N> {
    pub(super) fn run_transition(&mut self, transition: Transition) {
        let verdict = match transition {
            Transition::Deactivate => self.deactivate(true),
            _ if self.is_doomed() && !self.owes_deactivate => Ok(()),
            Transition::Configure => self.configure(),
            Transition::Activate => self.activate(),
            Transition::Cleanup => self.cleanup(true),
            Transition::Shutdown => self.shut_down(),
        };
        if verdict.is_err() {
            // What a failed hook asked for assumed that it would succeed.
            self.ctx.requests.clear();
        }
        if let Some(cause) = self.ctx.control.conclude(verdict) {
            self.process_error(&cause);
        }
    }

    /// Whether an error has been raised, so that this transition will end in error processing.
    fn is_doomed(&self) -> bool {
        self.ctx.control.has_cause()
    }

    fn raise(&self, hook: Transition, error: Error) {
        self.ctx.control.raise(Origin::Hook(hook), error);
    }

    /// From a hook that brings the node up, an error is a failure unless it is a fault.
    fn judge_setup(&self, hook: Transition, error: Error) -> Verdict {
        if is_fault(&error) {
            self.raise(hook, error);
            return Ok(());
        }
        Err(failed(hook, &error))
    }

    /// From a hook that takes the node down, an error is a fault unless it is a refusal.
    fn judge_teardown(&self, hook: Transition, result: Result, may_refuse: bool) -> Verdict {
        match result {
            Err(error) if !is_refusal(&error) => self.raise(hook, error),
            Err(error) if may_refuse && !self.is_doomed() => return Err(failed(hook, &error)),
            Err(error) => self.ctx.logger().warn(format_args!(
                "{}, but the node must stop",
                failed(hook, &error)
            )),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Runs a hook that may publish although the gate is closed.
    fn teardown_hook<T>(
        &mut self,
        hook: impl FnOnce(Option<&mut N>, &mut Context<N>) -> Result<T>,
    ) -> Result<T> {
        let waiter = Waiter::for_teardown(&self.ctx.control);
        Role::Teardown(Arc::as_ptr(&self.ctx.control.gate))
            .play(|| waiter.play(|| guarded(|| hook(self.node.as_mut(), &mut self.ctx))))
    }

    fn configure(&mut self) -> Verdict {
        match guarded(|| N::on_configure(&mut self.ctx)) {
            Ok(node) => {
                let checked = self.ctx.check_parameters(&node);
                (self.node, self.owes_cleanup) = (Some(node), true);
                match checked {
                    Ok(()) => {
                        self.ctx.settle_parameters();
                        Ok(())
                    }
                    Err(error) => self
                        .judge_setup(Transition::Configure, error)
                        .or_else(|failure| self.cleanup(false).and(Err(failure))),
                }
            }
            Err(error) => self
                .judge_setup(Transition::Configure, error)
                .inspect_err(|_| {
                    self.release(Transition::Configure);
                }),
        }
    }

    fn activate(&mut self) -> Verdict {
        self.ctx.scope = Scope::Active;
        let result = self.ctx.open_publishers().and_then(|()| {
            self.owes_deactivate = true;
            guarded(|| {
                self.node.as_mut().map_or(Ok(()), |node| {
                    node.on_activate(&mut self.ctx)?;
                    self.ctx.check_parameters(node)
                })
            })
        });
        match result {
            Ok(()) => {
                self.ctx.settle_parameters();
                self.ctx.open_entities();
                Ok(())
            }
            Err(error) => self
                .judge_setup(Transition::Activate, error)
                .and(self.deactivate(false)),
        }
    }

    /// Closes the gates, and runs `on_deactivate` if it is owed.
    fn deactivate(&mut self, may_refuse: bool) -> Verdict {
        self.ctx.close();
        let may_refuse = may_refuse && self.ctx.entities.can_reopen();
        if self.owes_deactivate {
            let result =
                self.teardown_hook(|node, ctx| node.map_or(Ok(()), |node| node.on_deactivate(ctx)));
            if let Err(refused) = self.judge_teardown(Transition::Deactivate, result, may_refuse) {
                self.ctx
                    .open_publishers()
                    .unwrap_or_else(|error| self.raise(Transition::Deactivate, error));
                self.ctx.open_entities();
                return Err(refused);
            }
        }
        (self.owes_deactivate, self.ctx.scope) = (false, Scope::Configured);
        self.ctx
            .end_scope(Scope::Active)
            .unwrap_or_else(|error| self.raise(Transition::Deactivate, error));
        Ok(())
    }

    /// Runs `on_cleanup` if it is owed.
    fn cleanup_hook(&mut self) -> Result {
        if !std::mem::take(&mut self.owes_cleanup) {
            return Ok(());
        }
        self.teardown_hook(|node, ctx| node.map_or(Ok(()), |node| node.on_cleanup(ctx)))
    }

    fn cleanup(&mut self, may_refuse: bool) -> Verdict {
        let result = self.cleanup_hook();
        self.judge_teardown(Transition::Cleanup, result, may_refuse)
            .inspect_err(|_| self.owes_cleanup = true)?;
        // After an error the value stays, for `on_error` to see.
        if !self.is_doomed() {
            self.release(Transition::Cleanup);
        }
        Ok(())
    }

    /// Drops the value and all that was created with it. Returns whether no destructor panicked.
    fn release(&mut self, hook: Transition) -> bool {
        let node = self.node.take();
        let dropped = self.teardown_hook(|_, _| {
            drop(node);
            Ok(())
        });
        dropped
            .and(self.ctx.end_scope(Scope::Configured))
            .map_err(|error| self.raise(hook, error))
            .is_ok()
    }

    fn shut_down(&mut self) -> Verdict {
        self.deactivate(false)?;
        if self.is_doomed() {
            return Ok(());
        }
        // A refusal cannot stop a shutdown: its edge leads to Finalized too.
        let result = self.teardown_hook(N::on_shutdown);
        let verdict = self.judge_teardown(Transition::Shutdown, result, true);
        if !self.is_doomed() {
            self.cleanup(false)?;
        }
        verdict
    }

    fn process_error(&mut self, cause: &Cause) {
        let _ = self.deactivate(false);
        // Only what `on_error` itself asks for makes sense after it.
        self.ctx.requests.clear();
        let recovery = self.teardown_hook(|node, ctx| N::on_error(node, ctx, cause));
        let recovery = recovery
            .map_err(|error| self.ctx.control.raise(Origin::ErrorHook, error))
            .ok();
        let cleaned = self.cleanup_hook();
        let is_clean = cleaned.as_ref().map_or_else(is_refusal, |()| true);
        let _ = self.judge_teardown(Transition::Cleanup, cleaned, false);
        let is_clean = self.release(Transition::Cleanup) && is_clean;
        let is_stopping = self.ctx.control.is_stopping();
        if is_stopping {
            self.exit = Exit::TeardownFailed;
        }
        self.ctx
            .control
            .conclude_error_processing(match recovery.filter(|_| is_clean) {
                Some(Recovery::Unconfigured) if !is_stopping => Outcome::Success,
                Some(_) => Outcome::Failure,
                None => Outcome::Error,
            });
    }
}
