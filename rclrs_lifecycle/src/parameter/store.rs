//! One node's parameters: what was given for them, and which are declared.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{
    change::{address, Admitted, Values},
    error::shown,
    events::{Event, Events},
    fields::{Declaration, Declared, Settings},
    handle::AnyCell,
    options::Descriptor,
    overrides::{Origin, Setting, LONGEST_NAME, MOST_PARAMETERS},
    IntoParameterOptions, Overrides, Parameter, ParameterError, ParameterKind, ParameterType,
    ParameterValue, ProposedParameters,
};

pub(super) const QOS_PREFIX: &str = "qos_overrides.";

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

/// One node's parameters. Any thread may read them; only the node's thread changes them.
///
/// A change is [`admit`](Self::admit)ted, then checked without the store, then
/// [`exchange`](Self::exchange)d for the present values.
pub(crate) struct ParameterStore {
    /// Shared so that user code can read it while the store is unlocked.
    settings: Arc<Settings>,
    declared: HashMap<Arc<str>, Entry>,
    /// Every name that the node has ever tried to declare.
    known: HashSet<Arc<str>>,
    /// Names that were given to this node in particular, and so ought to be declared.
    addressed: BTreeSet<Arc<str>>,
    warnings: Vec<String>,
    is_configured: bool,
    /// Spares most nodes the look-ups for each endpoint.
    pub(super) has_qos_overrides: bool,
    events: Events,
}

impl ParameterStore {
    pub(crate) fn new(overrides: &Overrides, fully_qualified_name: &str) -> Self {
        let parts = fully_qualified_name.split('/');
        let node: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
        let mut settings = Settings::new();
        let mut addressed = BTreeSet::new();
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
                // Such as a no-break space from a web page, which no other node expects either.
                let is_odd = !name.bytes().all(|byte| byte.is_ascii_graphic());
                if has_own_name || !is_in_file || is_odd {
                    addressed.insert(name.clone());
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
            has_qos_overrides: settings.keys().any(|name| name.starts_with(QOS_PREFIX)),
            settings: Arc::new(settings),
            declared: HashMap::new(),
            known: HashSet::new(),
            addressed,
            warnings: overrides
                .warnings
                .iter()
                .cloned()
                .chain(near_miss)
                .collect(),
            is_configured: false,
            events: Events::default(),
        }
    }

    /// The value given for `name`, if any, which is then declared read-only unless it has been before.
    pub(super) fn given<T: ParameterType>(
        &mut self,
        name: &str,
        scope: ParameterScope,
    ) -> Result<Option<T>, ParameterError> {
        if !self.settings.contains_key(name) {
            return Ok(None);
        }
        let declared = Declaration::<T>::single(name.read_only(), None).read(&self.settings);
        let parameter = match self.declared.contains_key(name) {
            true => declared.handle?.0,
            false => self.insert(declared, scope)?,
        };
        Ok(Some(parameter.get()))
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
        let mut event = Event {
            is_declaration: true,
            ..Event::default()
        };
        for field in declared.fields {
            event.new.push((field.name.clone(), field.value.clone()));
            let entry = Entry {
                descriptor: field.descriptor,
                value: field.value,
                scope,
                cell: cell.clone(),
            };
            self.declared.insert(field.name, entry);
        }
        self.events.push(event);
        Ok(parameter)
    }

    /// Undeclares the parameters of `scope` and of the scopes inside it. Their values are kept.
    pub(super) fn end_scope(&mut self, scope: ParameterScope) {
        self.is_configured &= scope == ParameterScope::Active;
        let ended = self.declared.extract_if(|_, entry| entry.scope >= scope);
        let mut deleted: Vec<_> = ended
            .map(|(name, _)| (name, ParameterValue::NotSet))
            .collect();
        deleted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.events.push(Event {
            deleted,
            ..Event::default()
        });
    }

    /// Notes that the node has made its declarations for `scope`: until cleanup, unknown names are refused.
    ///
    /// Returns a warning for each value that was meant for this node and has not been declared, once.
    pub(super) fn settle(&mut self, scope: ParameterScope) -> Vec<String> {
        self.is_configured = true;
        // `on_activate` may create endpoints too.
        let due = |name: &str| scope != ParameterScope::Configured || !name.starts_with(QOS_PREFIX);
        let mut warnings = std::mem::take(&mut self.warnings);
        self.addressed.retain(|name| {
            let unused = self.settings.get(name);
            let Some(setting) = unused.filter(|_| !self.known.contains(name)) else {
                return false;
            };
            if due(name) {
                let (name, origin) = (shown(name), &setting.origin);
                warnings.push(format!(
                    "parameter {name} ({origin}) has no effect so far: the node has not declared it"
                ));
            }
            !due(name)
        });
        warnings
    }

    /// Begins a change, if every name in it may be set now.
    pub(super) fn admit(&self, values: Values) -> Result<Admitted, ParameterError> {
        let (mut settings, mut names) = (Settings::new(), Vec::new());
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
            let (name, value, origin) = (Arc::<str>::from(name), Ok(value), Origin::RunTime);
            if settings
                .insert(name.clone(), Setting { value, origin })
                .is_none()
            {
                names.push(name);
            }
        }
        Ok(Admitted {
            settings,
            names,
            current: self.settings(),
            cells,
        })
    }

    /// Makes a change, and leaves the old values in `change`: a second call takes it back.
    ///
    /// Returns the address of each cell whose value it altered.
    pub(super) fn exchange(&mut self, change: &mut ProposedParameters) -> Vec<usize> {
        for (cell, value) in change.values.values_mut() {
            cell.swap(value.as_mut());
        }
        let (mut event, mut altered, mut seen) = (Event::default(), Vec::new(), HashSet::new());
        for field in &mut change.fields {
            if let Some(entry) = self.declared.get_mut(&field.name) {
                if entry.value != field.value && seen.insert(address(&entry.cell)) {
                    altered.push(address(&entry.cell));
                }
                event
                    .changed
                    .push((field.name.clone(), field.value.clone()));
                std::mem::swap(&mut entry.value, &mut field.value);
            }
        }
        let settings = Arc::make_mut(&mut self.settings);
        for (name, setting) in &mut change.settings {
            let is_declared = self.declared.contains_key(name);
            // Unsetting what is not declared forgets its value, so that the default applies again.
            let new = setting
                .take()
                .filter(|new| is_declared || new.value != Ok(ParameterValue::NotSet));
            let value = new.as_ref().and_then(|new| new.value.clone().ok());
            *setting = match new {
                Some(new) => settings.insert(name.clone(), new),
                None => settings.remove(name),
            };
            let events = match (setting.is_some(), &value) {
                _ if is_declared => continue,
                (false, None) => continue,
                (false, Some(_)) => &mut event.new,
                (true, Some(_)) => &mut event.changed,
                (true, None) => &mut event.deleted,
            };
            match value {
                Some(_) => self.addressed.insert(name.clone()),
                None => self.addressed.remove(name),
            };
            self.has_qos_overrides |= name.starts_with(QOS_PREFIX);
            events.push((name.clone(), value.unwrap_or_default()));
        }
        self.events.push(event);
        altered
    }

    /// Queues events from now on, and calls `wake` when there are some to take.
    pub(super) fn record_events(&mut self, wake: Arc<dyn Fn() + Send + Sync>) {
        self.events.wake = Some(wake);
    }

    pub(super) fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events.queue)
    }

    /// A value that is kept for a later declaration. One that a configured node ignores is hidden.
    fn pending(&self, name: &str) -> Option<&ParameterValue> {
        let is_awaited = !self.is_configured || self.known.contains(name);
        let setting = self.settings.get(name).filter(|_| is_awaited)?;
        setting.value.as_ref().ok()
    }

    pub(super) fn get(&self, name: &str) -> ParameterValue {
        let declared = self.declared.get(name).map(|entry| &entry.value);
        let value = declared.or_else(|| self.pending(name));
        value.cloned().unwrap_or_default()
    }

    pub(super) fn kind(&self, name: &str) -> ParameterKind {
        let declared = self.descriptor(name).map(|descriptor| descriptor.kind);
        declared.unwrap_or_else(|| self.get(name).kind())
    }

    pub(super) fn descriptor(&self, name: &str) -> Option<&Descriptor> {
        self.declared.get(name).map(|entry| &entry.descriptor)
    }

    /// The address of the cell that `name` is declared for.
    pub(super) fn cell_of(&self, name: &str) -> Option<usize> {
        self.declared.get(name).map(|entry| address(&entry.cell))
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
