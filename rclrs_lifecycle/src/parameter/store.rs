//! One node's parameters: what was given for them, and which are declared.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    change::Change,
    error::shown,
    fields::{Declaration, Declared, Settings},
    handle::AnyCell,
    options::Descriptor,
    overrides::{Origin, Setting, LONGEST_NAME, MOST_PARAMETERS},
    Overrides, Parameter, ParameterError, ParameterOptions, ParameterType, ParameterValue,
    ProposedParameters,
};

/// How long a declaration lasts. Values outlast it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ParameterScope {
    /// As long as the node: the library's own parameters.
    Node,
    /// Until cleanup.
    Configured,
    /// Until deactivation.
    Active,
}

struct Entry {
    descriptor: Descriptor,
    value: ParameterValue,
    scope: ParameterScope,
    cell: Arc<dyn AnyCell>,
}

/// What `/parameter_events` is yet to hear of.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Event {
    pub(super) new: Vec<(Arc<str>, ParameterValue)>,
    pub(super) changed: Vec<(Arc<str>, ParameterValue)>,
    pub(super) deleted: Vec<(Arc<str>, ParameterValue)>,
}

/// One node's parameters. Any thread may read them; only the node's thread changes them.
///
/// A change is [`admit`](Self::admit)ted, then checked without the store, then
/// [`commit`](Self::commit)ted.
pub(crate) struct ParameterStore {
    /// Shared so that user code can read it while the store is unlocked.
    settings: Arc<Settings>,
    declared: HashMap<Arc<str>, Entry>,
    /// Every name that the node has ever tried to declare.
    known: HashSet<Arc<str>>,
    /// Names that were given to this node in particular, and so ought to be declared.
    addressed: Vec<Arc<str>>,
    warnings: Vec<String>,
    is_configured: bool,
    event: Event,
}

impl ParameterStore {
    pub(crate) fn new(overrides: &Overrides, fully_qualified_name: &str) -> Self {
        let parts = fully_qualified_name.split('/');
        let node: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
        let mut settings = Settings::new();
        let mut addressed = Vec::new();
        let (mut has_own_section, mut near_miss) = (false, None);
        for section in &overrides.sections {
            let has_own_name = section.pattern.last().map(String::as_str) == node.last().copied();
            if !section.matches(&node) {
                near_miss = near_miss.or(has_own_name.then_some(section));
                continue;
            }
            for (name, setting) in &section.settings {
                let is_in_file = matches!(setting.origin, Origin::File { .. });
                has_own_section |= has_own_name && is_in_file;
                if has_own_name || !is_in_file {
                    addressed.push(name.clone());
                }
                settings.insert(name.clone(), setting.clone());
            }
        }
        let near_miss = near_miss.filter(|_| !has_own_section).and_then(|section| {
            Some(format!(
                "the parameters for /{} ({}) do not apply, since this node is {fully_qualified_name}",
                section.pattern.join("/"),
                section.settings.first()?.1.origin,
            ))
        });
        Self {
            settings: Arc::new(settings),
            declared: HashMap::new(),
            known: HashSet::new(),
            addressed,
            warnings: near_miss.into_iter().collect(),
            is_configured: false,
            event: Event::default(),
        }
    }

    pub(crate) fn declare<T: ParameterType>(
        &mut self,
        options: ParameterOptions<'_, T>,
        default: T,
        scope: ParameterScope,
    ) -> Result<Parameter<T>, ParameterError> {
        let declared = Declaration::single(options, Some(default)).read(&self.settings);
        self.insert(declared, scope)
    }

    /// What a [`Declaration`] reads. Drop it before the next change, or that has to copy it.
    pub(super) fn settings(&self) -> Arc<Settings> {
        self.settings.clone()
    }

    /// Declares all of a declaration's parameters, or none.
    pub(super) fn insert<T>(
        &mut self,
        declared: Declared<T>,
        scope: ParameterScope,
    ) -> Result<Parameter<T>, ParameterError> {
        self.known.extend(declared.asked);
        let (parameter, cell) = declared.handle?;
        let mut names = HashSet::new();
        for name in declared.fields.iter().map(|field| &field.name) {
            check_name(name)?;
            if self.declared.contains_key(name) || !names.insert(name) {
                let name = name.to_string();
                return Err(ParameterError::AlreadyDeclared { name });
            }
        }
        for field in declared.fields {
            self.event
                .new
                .push((field.name.clone(), field.value.clone()));
            let entry = Entry {
                descriptor: field.descriptor,
                value: field.value,
                scope,
                cell: cell.clone(),
            };
            self.declared.insert(field.name, entry);
        }
        Ok(parameter)
    }

    /// Undeclares the parameters of `scope` and of the scopes inside it. Their values are kept.
    pub(crate) fn end_scope(&mut self, scope: ParameterScope) {
        self.is_configured &= scope == ParameterScope::Active;
        self.declared.retain(|name, entry| {
            if entry.scope >= scope {
                let deleted = (name.clone(), ParameterValue::NotSet);
                self.event.deleted.push(deleted);
            }
            entry.scope < scope
        });
    }

    /// Notes that configure has succeeded: from now until cleanup, unknown names are refused.
    ///
    /// Returns a warning for each value that was meant for this node and has not been declared,
    /// once. QoS overrides are left for [`Self::unused`], as `on_activate` may make endpoints too.
    pub(super) fn configured(&mut self) -> Vec<String> {
        self.is_configured = true;
        self.unused(|name| !name.starts_with("qos_overrides."))
    }

    /// Returns the warnings that have not been given yet, for the names that are `due`.
    pub(super) fn unused(&mut self, due: impl Fn(&str) -> bool) -> Vec<String> {
        let mut warnings = std::mem::take(&mut self.warnings);
        let mut warned = HashSet::new();
        self.addressed.retain(|name| {
            let unused = self.settings.get(name);
            let Some(setting) = unused.filter(|_| !self.known.contains(name)) else {
                return false;
            };
            if due(name) && warned.insert(name.clone()) {
                let (name, origin) = (shown(name), &setting.origin);
                warnings.push(format!(
                    "parameter {name} ({origin}) has no effect: the node has not declared it"
                ));
            }
            !due(name)
        });
        warnings
    }

    /// Begins a change, if every name in it may be set now. Of two values for a name, the later wins.
    pub(super) fn admit(
        &self,
        values: Vec<(String, ParameterValue)>,
    ) -> Result<Change, ParameterError> {
        let mut settings = Settings::new();
        let mut cells = Vec::new();
        let mut count = self.settings.len();
        for (name, value) in values {
            check_name(&name)?;
            match self.declared.get(name.as_str()) {
                Some(entry) if entry.descriptor.read_only => {
                    let remedy = match entry.scope {
                        ParameterScope::Node => "give it when the node starts",
                        ParameterScope::Configured => "set it while the node is unconfigured",
                        ParameterScope::Active => "set it while the node is not active",
                    };
                    return Err(ParameterError::ReadOnly { name, remedy });
                }
                Some(entry) => cells.push(entry.cell.clone()),
                // What `on_activate` declares must be open to correction while Inactive.
                None if self.known.contains(name.as_str()) => {}
                None if self.is_configured => return Err(ParameterError::NotDeclared { name }),
                None if self.settings.contains_key(name.as_str()) => {}
                None if count < MOST_PARAMETERS => count += 1,
                None => {
                    let problem = format!("a node may hold {MOST_PARAMETERS} parameters");
                    return Err(ParameterError::malformed(shown(&name), problem));
                }
            }
            let (value, origin) = (Ok(value), Origin::RunTime);
            settings.insert(name.into(), Setting { value, origin });
        }
        Ok(Change {
            settings,
            current: self.settings(),
            cells,
        })
    }

    /// Makes a change, and returns the declared parameters whose values it altered.
    ///
    /// The old values are left in `change`, so that the caller can drop them without a lock.
    pub(super) fn commit(&mut self, change: &mut ProposedParameters) -> Vec<Arc<str>> {
        for (cell, value) in change.values.values_mut() {
            cell.swap(value.as_mut());
        }
        let mut altered = Vec::new();
        for field in change.fields.drain(..) {
            let Some(entry) = self.declared.get_mut(&field.name) else {
                continue;
            };
            if entry.value != field.value {
                altered.push(field.name.clone());
            } else if !change.settings.contains_key(&field.name) {
                continue;
            }
            entry.value = field.value.clone();
            self.event.changed.push((field.name, field.value));
        }
        let settings = Arc::make_mut(&mut self.settings);
        for (name, setting) in change.settings.drain() {
            if self.declared.contains_key(&name) {
                settings.insert(name, setting);
                continue;
            }
            let value = setting.value.clone().unwrap_or_default();
            let events = if value == ParameterValue::NotSet {
                settings.remove(&name);
                &mut self.event.deleted
            } else if settings.insert(name.clone(), setting).is_some() {
                &mut self.event.changed
            } else {
                self.addressed.push(name.clone());
                &mut self.event.new
            };
            events.push((name, value));
        }
        altered
    }

    pub(super) fn take_event(&mut self) -> Option<Event> {
        Some(std::mem::take(&mut self.event)).filter(|event| *event != Event::default())
    }

    /// A value that is kept for a later declaration. One that a configured node ignores is hidden.
    fn pending(&self, name: &str) -> Option<&ParameterValue> {
        let is_awaited = !self.is_configured || self.known.contains(name);
        let setting = self.settings.get(name).filter(|_| is_awaited)?;
        setting.value.as_ref().ok()
    }

    pub(crate) fn get(&self, name: &str) -> ParameterValue {
        let declared = self.declared.get(name).map(|entry| &entry.value);
        let value = declared.or_else(|| self.pending(name));
        value.cloned().unwrap_or_default()
    }

    pub(super) fn describe(&self, name: &str) -> Option<Descriptor> {
        let declared = self.declared.get(name);
        declared.map(|entry| entry.descriptor.clone())
    }

    /// The names at most `depth` levels below one of `prefixes`, in order. 0 is any depth.
    pub(super) fn list(&self, prefixes: &[String], depth: u64) -> Vec<&str> {
        let prefixes: HashSet<_> = prefixes.iter().map(String::as_str).collect();
        let is_shallow = |rest: &str| depth == 0 || (rest.matches('.').count() as u64) < depth;
        let is_listed = |name: &&str| {
            let mut splits = name.match_indices('.').map(|(dot, _)| dot);
            (prefixes.is_empty() && is_shallow(name))
                || prefixes.contains(name)
                || splits.any(|dot| prefixes.contains(&name[..dot]) && is_shallow(&name[dot + 1..]))
        };
        let pending = self.settings.keys().filter(|x| self.pending(x).is_some());
        let names = self.declared.keys().chain(pending).map(|name| &**name);
        let mut names: Vec<_> = names.filter(is_listed).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

fn check_name(name: &str) -> Result<(), ParameterError> {
    if (1..=LONGEST_NAME).contains(&name.len()) && !name.contains('\0') {
        return Ok(());
    }
    Err(ParameterError::malformed(
        format!("parameter \"{}\"", shown(name)),
        format!("a name must have 1 to {LONGEST_NAME} bytes, none of them zero"),
    ))
}
