//! Turns what was given for parameters into checked Rust values.

use std::{collections::HashMap, sync::Arc};

use parking_lot::{Mutex, RwLock};

use super::{
    handle::{AnyCell, Cell, Reader},
    options::Descriptor,
    overrides::{Origin, Setting},
    scalar, Parameter, ParameterDefault, ParameterError, ParameterKind, ParameterOptions,
    ParameterScope, ParameterStore, ParameterType, ParameterValue,
};

/// A struct whose fields are parameters under one prefix, checked and changed together.
///
/// [`parameter_struct!`](crate::parameter_struct) writes the implementation. By hand:
///
/// ```
/// use rclrs_lifecycle::{IntoParameterOptions, ParameterError, ParameterFields, ParameterStruct};
///
/// #[derive(Clone)]
/// struct Search {
///     tolerance: f64,
///     frame: String,
/// }
///
/// impl ParameterStruct for Search {
///     fn read(fields: &mut ParameterFields) -> Result<Self, ParameterError> {
///         Ok(Self {
///             tolerance: fields.get("tolerance".range(0.0..), 0.5)?,
///             frame: fields.required("frame")?,
///         })
///     }
/// }
/// ```
pub trait ParameterStruct: Clone + Send + Sync + 'static {
    /// Builds the struct. It runs on the node's thread, at declaration and for each change to a
    /// field, and must ask for the same names each time.
    fn read(fields: &mut ParameterFields<'_>) -> Result<Self, ParameterError>;

    /// Checks the fields against each other. An `Err` fails the declaration or refuses the change.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}

pub(super) type Settings = HashMap<Arc<str>, Setting>;

/// The parameters under a prefix, from which a [`ParameterStruct`] reads its fields.
pub struct ParameterFields<'a> {
    /// Empty, or ending in a dot.
    prefix: String,
    /// The first that has a name gives its value.
    layers: &'a [&'a Settings],
    /// Every name asked for, also one whose value was then refused.
    pub(super) asked: Vec<Arc<str>>,
    pub(super) fields: Vec<Field>,
}

/// One parameter, with a value that passed its checks.
pub(super) struct Field {
    pub(super) name: Arc<str>,
    pub(super) descriptor: Descriptor,
    pub(super) value: ParameterValue,
}

impl<'a> ParameterFields<'a> {
    pub(super) fn new(layers: &'a [&'a Settings]) -> Self {
        Self {
            prefix: String::new(),
            layers,
            asked: Vec::new(),
            fields: Vec::new(),
        }
    }

    /// Reads a field, which is `default` unless a value was given.
    pub fn get<'n, T: ParameterType>(
        &mut self,
        options: impl Into<ParameterOptions<'n, T>>,
        default: impl ParameterDefault<T>,
    ) -> Result<T, ParameterError> {
        let options = options.into();
        self.read(
            options.name,
            options.descriptor,
            Some(default.into_default()),
        )
    }

    /// Reads a field for which a value must be given.
    pub fn required<'n, T: ParameterType>(
        &mut self,
        options: impl Into<ParameterOptions<'n, T>>,
    ) -> Result<T, ParameterError> {
        let options = options.into();
        self.read(options.name, options.descriptor, None)
    }

    /// Reads and validates a struct whose fields stand under `name`, or at this level for `""`.
    pub fn nested<T: ParameterStruct>(&mut self, name: &str) -> Result<T, ParameterError> {
        let outer = self.prefix.len();
        if !name.is_empty() {
            self.prefix.extend([name.trim_end_matches('.'), "."]);
        }
        let result = T::read(self).and_then(|value| match value.validate() {
            Ok(()) => Ok(value),
            Err(reason) => Err(match self.prefix.strip_suffix('.') {
                Some(prefix) => ParameterError::refused(format_args!("{prefix}: {reason}")),
                None => ParameterError::refused(reason),
            }),
        });
        self.prefix.truncate(outer);
        result
    }

    fn read<T: ParameterType>(
        &mut self,
        name: &str,
        descriptor: Descriptor,
        default: Option<T>,
    ) -> Result<T, ParameterError> {
        let name: Arc<str> = [&self.prefix, name].concat().into();
        self.asked.push(name.clone());
        let invalid = |value: String, origin: &Origin| ParameterError::Invalid {
            name: name.to_string(),
            value,
            expected: descriptor.expected(),
            origin: origin.to_string(),
        };
        let (typed, origin) = match self.layers.iter().find_map(|layer| layer.get(&name)) {
            Some(Setting { value, origin }) => {
                let value = value.as_ref().map_err(|&x| invalid(x.into(), origin))?;
                let typed = convert(value, origin);
                (
                    typed.ok_or_else(|| invalid(refused::<T>(value), origin))?,
                    origin,
                )
            }
            None => {
                let missing = || ParameterError::Missing {
                    name: name.to_string(),
                    expected: descriptor.expected(),
                };
                (default.ok_or_else(missing)?, &Origin::Default)
            }
        };
        let value = typed.to_value();
        // Only a default can be NaN here, and a list that holds one has no value at all.
        let is_nan = match value {
            ParameterValue::Double(value) => value.is_nan(),
            ParameterValue::NotSet => T::from_value(&value).is_none(),
            _ => false,
        };
        if is_nan
            || descriptor
                .range()
                .is_some_and(|range| !range.contains(&value))
        {
            return Err(invalid(value.to_string(), origin));
        }
        self.fields.push(Field {
            name,
            descriptor,
            value,
        });
        Ok(typed)
    }
}

/// Shows a value that `T` does not take, and points at its quotes if they are all that is wrong.
fn refused<T: ParameterType>(value: &ParameterValue) -> String {
    let unquoted = String::from_value(value).and_then(|text| scalar::parse_value(&text).ok());
    match unquoted.as_ref().and_then(T::from_value) {
        Some(_) => format!("{value}, which its quotes make text"),
        None => value.to_string(),
    }
}

fn convert<T: ParameterType>(value: &ParameterValue, origin: &Origin) -> Option<T> {
    T::from_value(value).or_else(|| match (origin, T::KIND) {
        (Origin::RunTime, ParameterKind::Double | ParameterKind::DoubleArray) => {
            T::from_value(&scalar::numbers_sent_as_text(value)?)
        }
        _ => None,
    })
}

/// What a node asks to declare: one parameter or a struct.
pub(super) struct Declaration<T>(Reader<T>);

/// A declaration that has been read, which ran user code and so needed no lock on the store.
pub(super) struct Declared<T> {
    pub(super) asked: Vec<Arc<str>>,
    pub(super) fields: Vec<Field>,
    pub(super) handle: Result<(Parameter<T>, Arc<dyn AnyCell>), ParameterError>,
}

impl<T: ParameterType> Declaration<T> {
    /// One parameter, which is required if it has no default.
    pub(super) fn single(options: ParameterOptions<'_, T>, default: Option<T>) -> Self {
        let (name, descriptor) = (options.name.to_owned(), options.descriptor);
        Self(Box::new(move |fields| {
            fields.read(&name, descriptor.clone(), default.clone())
        }))
    }
}

impl<T: ParameterStruct> Declaration<T> {
    pub(super) fn whole_struct(prefix: &str) -> Self {
        let prefix = prefix.to_owned();
        Self(Box::new(move |fields| fields.nested(&prefix)))
    }
}

impl<T: Send + Sync + 'static> Declaration<T> {
    pub(super) fn make(
        self,
        store: &Mutex<ParameterStore>,
        scope: ParameterScope,
    ) -> Result<Parameter<T>, ParameterError> {
        let settings = store.lock().settings();
        let declared = self.read(&settings);
        store.lock().insert(declared, scope)
    }

    pub(super) fn read(self, settings: &Settings) -> Declared<T> {
        let layers = [settings];
        let mut fields = ParameterFields::new(&layers);
        let handle = (self.0)(&mut fields).map(|value| {
            let cell = Arc::new(Cell {
                value: RwLock::new(value),
                read: self.0,
                name: fields.asked.first().cloned(),
            });
            (Parameter { cell: cell.clone() }, cell as Arc<dyn AnyCell>)
        });
        Declared {
            asked: fields.asked,
            fields: fields.fields,
            handle,
        }
    }
}
