//! A parameter's value as ROS carries it.

use std::fmt;

/// A parameter's value, as it stands in a file or travels on the wire.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ParameterValue {
    /// No value.
    #[default]
    NotSet,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// A floating-point number.
    Double(f64),
    /// Text.
    String(String),
    /// A list of bytes.
    ByteArray(Vec<u8>),
    /// A list of `true` and `false`.
    BoolArray(Vec<bool>),
    /// A list of whole numbers.
    IntegerArray(Vec<i64>),
    /// A list of floating-point numbers.
    DoubleArray(Vec<f64>),
    /// A list of texts.
    StringArray(Vec<String>),
    /// `[]`, which serves for a list of any kind.
    EmptyArray,
}

/// The type of a parameter, numbered as in `rcl_interfaces/msg/ParameterType`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants are those of `ParameterValue`")]
pub enum ParameterKind {
    #[default]
    NotSet = 0,
    Bool = 1,
    Integer = 2,
    Double = 3,
    String = 4,
    ByteArray = 5,
    BoolArray = 6,
    IntegerArray = 7,
    DoubleArray = 8,
    StringArray = 9,
}

impl ParameterValue {
    /// The type that ROS knows this value by. It has none for `[]`, which passes as a list of texts.
    pub fn kind(&self) -> ParameterKind {
        match self {
            Self::NotSet => ParameterKind::NotSet,
            Self::Bool(_) => ParameterKind::Bool,
            Self::Integer(_) => ParameterKind::Integer,
            Self::Double(_) => ParameterKind::Double,
            Self::String(_) => ParameterKind::String,
            Self::ByteArray(_) => ParameterKind::ByteArray,
            Self::BoolArray(_) => ParameterKind::BoolArray,
            Self::IntegerArray(_) => ParameterKind::IntegerArray,
            Self::DoubleArray(_) => ParameterKind::DoubleArray,
            Self::StringArray(_) | Self::EmptyArray => ParameterKind::StringArray,
        }
    }

    /// The items of a list, or `None` for any other value.
    pub(super) fn items(&self) -> Option<Vec<Self>> {
        Some(match self {
            Self::ByteArray(items) => items.iter().map(|&x| Self::Integer(x.into())).collect(),
            Self::BoolArray(items) => items.iter().copied().map(Self::Bool).collect(),
            Self::IntegerArray(items) => items.iter().copied().map(Self::Integer).collect(),
            Self::DoubleArray(items) => items.iter().copied().map(Self::Double).collect(),
            Self::StringArray(items) => items.iter().cloned().map(Self::String).collect(),
            Self::EmptyArray => Vec::new(),
            _ => return None,
        })
    }

    /// A list of `kind`, or `None` if one of the items does not belong in it.
    pub(super) fn list(kind: ParameterKind, items: &[Self]) -> Option<Self> {
        fn all<T: super::ParameterType>(items: &[ParameterValue]) -> Option<Vec<T>> {
            items.iter().map(T::from_value).collect()
        }
        match kind {
            ParameterKind::ByteArray => all(items).map(Self::ByteArray),
            ParameterKind::BoolArray => all(items).map(Self::BoolArray),
            ParameterKind::IntegerArray => all(items).map(Self::IntegerArray),
            ParameterKind::DoubleArray => all(items).map(Self::DoubleArray),
            ParameterKind::StringArray => all(items).map(Self::StringArray),
            _ => None,
        }
    }
}

/// Writes the value as YAML would, with text quoted and its control characters escaped.
impl fmt::Display for ParameterValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value: &dyn fmt::Debug = match self {
            Self::NotSet => return f.write_str("not set"),
            Self::EmptyArray => return f.write_str("[]"),
            Self::Bool(value) => value,
            Self::Integer(value) => value,
            Self::Double(value) => value,
            Self::String(value) => value,
            Self::ByteArray(value) => value,
            Self::BoolArray(value) => value,
            Self::IntegerArray(value) => value,
            Self::DoubleArray(value) => value,
            Self::StringArray(value) => value,
        };
        write!(f, "{value:?}")
    }
}

macro_rules! from {
    ($($source:ty => $one:ident, $many:ident;)*) => {$(
        impl From<$source> for ParameterValue {
            fn from(value: $source) -> Self {
                Self::$one(value.into())
            }
        }

        impl From<Vec<$source>> for ParameterValue {
            fn from(items: Vec<$source>) -> Self {
                Self::$many(items.into_iter().map(Into::into).collect())
            }
        }

        impl<const N: usize> From<[$source; N]> for ParameterValue {
            fn from(items: [$source; N]) -> Self {
                Vec::from(items).into()
            }
        }
    )*};
}

from! {
    bool => Bool, BoolArray;
    i32 => Integer, IntegerArray;
    i64 => Integer, IntegerArray;
    f64 => Double, DoubleArray;
    &str => String, StringArray;
    String => String, StringArray;
}
