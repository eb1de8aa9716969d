//! A change to several parameters, which is checked as a whole and then made as a whole.

use std::{
    any::Any,
    collections::{hash_map::Entry, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    fields::{Field, Settings},
    handle::AnyCell,
    overrides::Setting,
    Parameter, ParameterError, ParameterFields, ParameterStore, ParameterValue,
};

/// Names and their new values. Of two for one name, the later wins.
pub(super) type Values = Vec<(String, ParameterValue)>;

/// A change whose names the store has admitted.
pub(super) struct Admitted {
    pub(super) settings: Settings,
    /// The keys of `settings`, in the order they were given.
    pub(super) names: Vec<Arc<str>>,
    pub(super) current: Arc<Settings>,
    pub(super) cells: Vec<Arc<dyn AnyCell>>,
}

/// Converts and checks `values`, which runs user code, with the store unlocked.
pub(super) fn propose(
    store: &Mutex<ParameterStore>,
    values: Values,
) -> Result<ProposedParameters, ParameterError> {
    let mut change = store.lock().admit(values)?;
    let layers = [&change.settings, &change.current];
    let mut fields = ParameterFields::new(&layers);
    let mut values = HashMap::new();
    for cell in change.cells {
        if let Entry::Vacant(entry) = values.entry(address(&cell)) {
            let value = cell.read(&mut fields)?;
            entry.insert((cell, value));
        }
    }
    let mut fields = fields.fields;
    fields.retain(|field| change.settings.contains_key(&field.name));
    let with_setting = |name| {
        let setting = change.settings.remove(&name);
        (name, setting)
    };
    Ok(ProposedParameters {
        settings: change.names.into_iter().map(with_setting).collect(),
        fields,
        values,
    })
}

/// Tells one cell from another.
pub(super) fn address<T: ?Sized>(cell: &Arc<T>) -> usize {
    Arc::as_ptr(cell).addr()
}

/// A cell and its next value.
type Staged = (Arc<dyn AnyCell>, Box<dyn Any>);

/// The node's parameters as they would be if a change were accepted.
#[derive(Default)]
pub struct ProposedParameters {
    pub(super) settings: Vec<(Arc<str>, Option<Setting>)>,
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
