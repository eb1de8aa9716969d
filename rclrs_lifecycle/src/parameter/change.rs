//! A change to several parameters, which is checked as a whole and then made as a whole.

use std::{
    any::Any,
    collections::{hash_map::Entry, HashMap},
    sync::Arc,
};

use super::{
    fields::{Field, Settings},
    handle::AnyCell,
    Parameter, ParameterError, ParameterFields,
};

/// A change that the store has admitted, and whose values are yet to be checked.
pub(super) struct Change {
    pub(super) settings: Settings,
    pub(super) current: Arc<Settings>,
    pub(super) cells: Vec<Arc<dyn AnyCell>>,
}

impl Change {
    /// Converts and checks the values. This runs user code, so hold no lock.
    pub(super) fn check(self) -> Result<ProposedParameters, ParameterError> {
        let layers = [&self.settings, &self.current];
        let mut fields = ParameterFields::new(&layers);
        let mut values = HashMap::new();
        for cell in self.cells {
            if let Entry::Vacant(entry) = values.entry(address(&cell)) {
                let value = cell.read(&mut fields)?;
                entry.insert((cell, value));
            }
        }
        Ok(ProposedParameters {
            fields: fields.fields,
            settings: self.settings,
            values,
        })
    }
}

fn address<T: ?Sized>(cell: &Arc<T>) -> usize {
    Arc::as_ptr(cell).addr()
}

/// A cell and its next value.
type Staged = (Arc<dyn AnyCell>, Box<dyn Any>);

/// The node's parameters as they would be if a change were accepted.
#[derive(Default)]
pub struct ProposedParameters {
    pub(super) settings: Settings,
    pub(super) fields: Vec<Field>,
    pub(super) values: HashMap<usize, Staged>,
}

impl ProposedParameters {
    /// The value that `parameter` would have: the proposed one, or else its present one.
    pub fn get<T: Clone + 'static>(&self, parameter: &Parameter<T>) -> T {
        let staged = self.values.get(&address(&parameter.cell));
        let proposed = staged.and_then(|(_, value)| value.downcast_ref());
        proposed.cloned().unwrap_or_else(|| parameter.get())
    }
}
