//! The parameters of a node without a lifecycle, and what a managed node shares with it.

use parking_lot::Mutex;

use super::{
    change, fields::Declaration, services, Parameter, ParameterDefault, ParameterOptions,
    ParameterScope as Scope, ParameterServices, ParameterStore, ParameterType,
};
use crate::{plain::PlainNode, Result};

impl PlainNode {
    /// Declares a parameter that lasts as long as the node.
    pub fn declare_parameter<'a, T: ParameterType>(
        &self,
        options: impl Into<ParameterOptions<'a, T>>,
        default: impl ParameterDefault<T>,
    ) -> Result<Parameter<T>> {
        let declaration = Declaration::single(options.into(), Some(default.into_default()));
        Ok(declaration.make(self.parameters(), Scope::Node)?)
    }

    /// The names, in order, that have been given a value and are `prefix` or lie under it.
    pub fn given_parameters(&self, prefix: &str) -> Vec<String> {
        let settings = self.parameters().lock().settings();
        let is_under = |name: &&str| {
            let rest = name.strip_prefix(prefix);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let names = settings.keys().map(|name| &**name).filter(is_under);
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort_unstable();
        names
    }

    /// Lets other nodes read and set the parameters, and warns of given ones that are not declared.
    ///
    /// Call it once all are declared. Make those that you read only once `read_only`.
    pub fn serve_parameters(&self) -> Result<ParameterServices> {
        let (node, clock) = (self.clone(), self.clone());
        let services = services::serve(
            self,
            move || clock.system_now(),
            move |values, reply| {
                let store = node.parameters();
                let change = change::propose(store, values);
                reply(change.map(|mut change| drop(store.lock().exchange(&mut change))));
            },
        )?;
        self.settle_parameters(Scope::Node);
        Ok(services)
    }

    pub(super) fn parameters(&self) -> &Mutex<ParameterStore> {
        &self.identity.parameters
    }

    pub(super) fn settle_parameters(&self, scope: Scope) {
        let warnings = self.parameters().lock().settle(scope);
        warnings.iter().for_each(|line| self.logger().warn(line));
    }
}
