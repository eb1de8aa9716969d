//! How a managed node declares parameters, and how a change reaches it on its own thread.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use super::{
    change::{self, address, Values},
    fields::Declaration,
    Parameter, ParameterDefault, ParameterError, ParameterOptions, ParameterScope as Scope,
    ParameterStruct, ParameterType, ParameterValue, ProposedParameters,
};
use crate::{
    error::{guarded, Panicked},
    handle::Event,
    pending::{pending, Pending},
    Context, LifecycleNode, NodeHandle, Result,
};

type Validator<N> = Box<dyn Fn(&N, &ProposedParameters) -> Result>;
type Callback<N> = Rc<RefCell<dyn FnMut(&mut N, &mut Context<N>) -> Result>>;
pub(super) type Verdict = Result<(), ParameterError>;

/// The user's code that a change runs.
pub(crate) struct ParameterHooks<N> {
    validators: Vec<(Scope, Validator<N>)>,
    /// By the address of the parameter's cell, which the callback keeps alive.
    callbacks: HashMap<usize, Vec<(Scope, Callback<N>)>>,
}

impl<N> Default for ParameterHooks<N> {
    fn default() -> Self {
        Self {
            validators: Vec::new(),
            callbacks: HashMap::new(),
        }
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Declares a parameter. Its value, from a file or set at run time, survives cleanup.
    ///
    /// # Errors
    /// If the value that was given has the wrong type or is out of range, or the name is in use.
    pub fn declare_parameter<'a, T: ParameterType>(
        &mut self,
        options: impl Into<ParameterOptions<'a, T>>,
        default: impl ParameterDefault<T>,
    ) -> Result<Parameter<T>> {
        self.declare(Declaration::single(
            options.into(),
            Some(default.into_default()),
        ))
    }

    /// Declares a parameter that has no default. It is an error if no value was given.
    pub fn declare_required_parameter<'a, T: ParameterType>(
        &mut self,
        options: impl Into<ParameterOptions<'a, T>>,
    ) -> Result<Parameter<T>> {
        self.declare(Declaration::single(options.into(), None))
    }

    /// Declares each field of a struct as `prefix.field`, or as `field` if `prefix` is empty.
    pub fn declare_parameters<T: ParameterStruct>(&mut self, prefix: &str) -> Result<Parameter<T>> {
        self.declare(Declaration::whole_struct(prefix))
    }

    fn declare<T: Send + Sync + 'static>(
        &self,
        declaration: Declaration<T>,
    ) -> Result<Parameter<T>> {
        Ok(declaration.make(self.control.lanes.io.parameters(), self.scope)?)
    }

    /// Has `check` judge every change before it is made, and the values that this hook ends with.
    ///
    /// An `Err` refuses the whole change, or fails the transition. For a rule among the fields of one
    /// struct, [`ParameterStruct::validate`] is shorter, and speaks before the hook has done anything.
    pub fn validate_parameters(
        &mut self,
        check: impl Fn(&N, &ProposedParameters) -> Result + 'static,
    ) {
        self.parameter_hooks
            .validators
            .push((self.scope, Box::new(check)));
    }

    /// Calls `callback` once for each change that alters `parameter`, while Active or Inactive.
    ///
    /// It runs when the whole change has been made, and before the sender is answered. An `Err` takes
    /// the change back and leads to error processing.
    pub fn on_parameter_change<T: 'static>(
        &mut self,
        parameter: &Parameter<T>,
        mut callback: impl FnMut(&mut N, &mut Self) -> Result + 'static,
    ) -> Result {
        let cell = Arc::clone(&parameter.cell);
        let store = self.control.lanes.io.parameters();
        anyhow::ensure!(
            cell.name
                .as_ref()
                .is_some_and(|name| store.lock().cell_of(name) == Some(address(&cell))),
            "cannot watch a parameter that this node does not have now: it would never change"
        );
        let callbacks = self.parameter_hooks.callbacks.entry(address(&cell));
        let callback = move |node: &mut N, ctx: &mut Self| {
            let _keeps_its_address = &cell;
            callback(node, ctx)
        };
        callbacks
            .or_default()
            .push((self.scope, Rc::new(RefCell::new(callback))));
        Ok(())
    }

    /// Runs the checks that `on_configure` or `on_activate` has added.
    pub(crate) fn check_parameters(&self, node: &N) -> Result {
        let validators = self.parameter_hooks.validators.iter();
        validators
            .filter(|(scope, _)| *scope == self.scope)
            .try_for_each(|(_, check)| guarded(|| check(node, &ProposedParameters::default())))
    }

    /// Called when `on_configure` or `on_activate` has succeeded.
    pub(crate) fn settle_parameters(&self) {
        self.control.lanes.io.settle_parameters(self.scope);
    }

    /// This runs the destructors of the user's closures.
    pub(crate) fn end_parameter_scope(&mut self, scope: Scope) -> Result {
        self.control.lanes.io.parameters().lock().end_scope(scope);
        let hooks = &mut self.parameter_hooks;
        let validators: Vec<_> = hooks
            .validators
            .extract_if(.., |(own, _)| *own >= scope)
            .collect();
        let mut callbacks = Vec::new();
        hooks.callbacks.retain(|_, own| {
            callbacks.extend(own.extract_if(.., |(own, _)| *own >= scope));
            !own.is_empty()
        });
        guarded(|| {
            drop((validators, callbacks));
            Ok(())
        })
    }

    /// The outer error is a fault of the node, the inner one a refusal. Neither leaves a change behind.
    fn change_parameters(&mut self, node: Option<&mut N>, values: Values) -> Result<Verdict> {
        let control = Arc::clone(&self.control);
        let store = control.lanes.io.parameters();
        let mut change = match guarded(|| Ok(change::propose(store, values)))? {
            Ok(change) => change,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let Some(node) = node else {
            store.lock().exchange(&mut change);
            return Ok(Ok(()));
        };
        for (_, check) in &self.parameter_hooks.validators {
            match guarded(|| check(node, &change)) {
                Err(error) if error.is::<Panicked>() => return Err(error),
                Err(error) => return Ok(Err(ParameterError::refused(format_args!("{error:#}")))),
                Ok(()) => {}
            }
        }
        let altered = store.lock().exchange(&mut change);
        let callbacks: Vec<_> = altered
            .iter()
            .filter_map(|cell| self.parameter_hooks.callbacks.get(cell))
            .flatten()
            .map(|(_, callback)| Rc::clone(callback))
            .collect();
        for callback in callbacks {
            guarded(|| callback.borrow_mut()(node, self))
                .inspect_err(|_| drop(store.lock().exchange(&mut change)))?;
        }
        Ok(Ok(()))
    }
}

impl<N: LifecycleNode> NodeHandle<N> {
    /// A parameter's value, as `get_parameters` gives it. This never waits for the node.
    pub fn get_parameter(&self, name: &str) -> ParameterValue {
        self.control.lanes.io.parameters().lock().get(name)
    }

    /// Sets a parameter, between two callbacks. During a transition it waits for the transition's end.
    pub fn set_parameter(
        &self,
        name: &str,
        value: impl Into<ParameterValue>,
    ) -> Pending<Result<(), ParameterError>> {
        self.set_parameters([(name, value.into())])
    }

    /// Sets all of these parameters or none, as `set_parameters_atomically` does.
    pub fn set_parameters<'a>(
        &self,
        values: impl IntoIterator<Item = (&'a str, ParameterValue)>,
    ) -> Pending<Result<(), ParameterError>> {
        let abandoned = ParameterError::refused(format_args!("{} has ended", self.control.name()));
        let (promise, pending) = pending(self.control.lanes.io.platform(), Err(abandoned));
        let values = values
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value));
        self.post_change(values.collect(), |verdict| promise.keep(verdict));
        pending.interruptible(&self.control.bell, |why| {
            Err(ParameterError::Interrupted(why))
        })
    }

    pub(super) fn post_change(&self, values: Values, reply: impl FnOnce(Verdict) + Send + 'static) {
        let job = move |node: Option<&mut N>, ctx: &mut Context<N>| match ctx
            .change_parameters(node, values)
        {
            Ok(verdict) => {
                if let Err(refusal) = &verdict {
                    ctx.logger().warn(refusal);
                }
                reply(verdict);
                Ok(())
            }
            Err(fault) => {
                reply(Err(ParameterError::refused(format_args!(
                    "the node failed: {fault:#}"
                ))));
                Err(fault)
            }
        };
        self.mailbox
            .post(Event::Job("a parameter change", Box::new(job)));
    }
}
