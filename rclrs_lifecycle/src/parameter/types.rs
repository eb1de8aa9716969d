//! The Rust types that a parameter can have.

use std::{path::PathBuf, time::Duration};

use super::{ParameterKind, ParameterValue};

/// A Rust type that a parameter can have.
///
/// It is implemented for `bool`, the integers, `f32`, `f64`, `String`, `PathBuf` and `Duration`
/// (in seconds), and for `Vec`s, arrays and `Option`s of them. For a choice among words, use
/// [`parameter_enum!`](crate::parameter_enum).
pub trait ParameterType: Clone + Send + Sync + 'static {
    /// The type that other nodes see.
    const KIND: ParameterKind;

    /// The type that other nodes see for a list of these.
    const LIST_KIND: ParameterKind = match Self::KIND {
        ParameterKind::Bool => ParameterKind::BoolArray,
        ParameterKind::Integer => ParameterKind::IntegerArray,
        ParameterKind::Double => ParameterKind::DoubleArray,
        ParameterKind::String => ParameterKind::StringArray,
        _ => panic!("a ROS parameter cannot be a list of lists"),
    };

    /// The words that follow "expected" in an error, such as "a number".
    fn expected() -> String;

    /// Converts `value`, or returns `None` if it is not what [`expected`](Self::expected) says.
    fn from_value(value: &ParameterValue) -> Option<Self>;

    /// The value that other nodes see. It is of type [`KIND`](Self::KIND).
    fn to_value(&self) -> ParameterValue;
}

/// A parameter type that can have a range: a number, or a list in which it bounds every item.
pub trait ParameterNumber: ParameterType {
    /// The type of the range's ends.
    type Number: ParameterType;
}

/// What can stand as the default of a parameter of type `T`: a `T`, or `&str` in place of `String`.
pub trait ParameterDefault<T: ParameterType> {
    /// The default as the parameter's own type.
    fn into_default(self) -> T;
}

impl<T: ParameterType> ParameterDefault<T> for T {
    fn into_default(self) -> T {
        self
    }
}

impl ParameterDefault<String> for &str {
    fn into_default(self) -> String {
        self.to_owned()
    }
}

impl<const N: usize> ParameterDefault<Vec<String>> for [&str; N] {
    fn into_default(self) -> Vec<String> {
        self.map(str::to_owned).into()
    }
}

impl ParameterType for bool {
    const KIND: ParameterKind = ParameterKind::Bool;

    fn expected() -> String {
        "true or false".into()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        match value {
            ParameterValue::Bool(value) => Some(*value),
            _ => None,
        }
    }

    fn to_value(&self) -> ParameterValue {
        ParameterValue::Bool(*self)
    }
}

macro_rules! integers {
    ($($integer:ty => $list:ident),*) => {$(
        impl ParameterType for $integer {
            const KIND: ParameterKind = ParameterKind::Integer;
            const LIST_KIND: ParameterKind = ParameterKind::$list;

            fn expected() -> String {
                let sign = if Self::MIN == 0 { "an unsigned" } else { "a signed" };
                format!("{sign} {}-bit whole number", Self::BITS)
            }

            fn from_value(value: &ParameterValue) -> Option<Self> {
                match value {
                    ParameterValue::Integer(value) => (*value).try_into().ok(),
                    _ => None,
                }
            }

            fn to_value(&self) -> ParameterValue {
                ParameterValue::Integer((*self).try_into().unwrap_or(i64::MAX))
            }
        }

        impl ParameterNumber for $integer {
            type Number = Self;
        }
    )*};
}

integers! {
    i8 => IntegerArray, i16 => IntegerArray, i32 => IntegerArray, i64 => IntegerArray,
    u8 => ByteArray, u16 => IntegerArray, u32 => IntegerArray, u64 => IntegerArray,
    isize => IntegerArray, usize => IntegerArray
}

impl ParameterType for f64 {
    const KIND: ParameterKind = ParameterKind::Double;

    fn expected() -> String {
        "a number".into()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        match *value {
            ParameterValue::Double(value) if !value.is_nan() => Some(value),
            ParameterValue::Integer(value) => Some(value as Self),
            _ => None,
        }
    }

    fn to_value(&self) -> ParameterValue {
        ParameterValue::Double(*self)
    }
}

impl ParameterType for f32 {
    const KIND: ParameterKind = ParameterKind::Double;

    fn expected() -> String {
        "a number that fits in 32 bits".into()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        let wide = f64::from_value(value)?;
        let narrow = wide as Self;
        (narrow.is_finite() == wide.is_finite()).then_some(narrow)
    }

    fn to_value(&self) -> ParameterValue {
        // By way of its digits, so that 0.1 is not shown as 0.10000000149011612.
        ParameterValue::Double(self.to_string().parse().unwrap_or((*self).into()))
    }
}

impl ParameterType for Duration {
    const KIND: ParameterKind = ParameterKind::Double;

    fn expected() -> String {
        "a time in seconds (not negative or infinite)".into()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        Self::try_from_secs_f64(f64::from_value(value)?).ok()
    }

    fn to_value(&self) -> ParameterValue {
        // One division rounds once; `as_secs_f64` shows 1.14 s as 1.1400000000000001.
        ParameterValue::Double(self.as_nanos() as f64 / 1e9)
    }
}

impl ParameterNumber for f64 {
    type Number = Self;
}

impl ParameterNumber for f32 {
    type Number = Self;
}

impl ParameterNumber for Duration {
    type Number = Self;
}

impl ParameterType for String {
    const KIND: ParameterKind = ParameterKind::String;

    fn expected() -> String {
        "text (put it in quotes if it looks like a number or like yes or no)".into()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        match value {
            ParameterValue::String(value) => Some(value.clone()),
            _ => None,
        }
    }

    fn to_value(&self) -> ParameterValue {
        ParameterValue::String(self.clone())
    }
}

impl ParameterType for PathBuf {
    const KIND: ParameterKind = ParameterKind::String;

    fn expected() -> String {
        "a path".into()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        String::from_value(value).map(Self::from)
    }

    fn to_value(&self) -> ParameterValue {
        ParameterValue::String(self.to_string_lossy().into_owned())
    }
}

impl<T: ParameterType> ParameterType for Vec<T> {
    const KIND: ParameterKind = T::LIST_KIND;

    fn expected() -> String {
        format!("a list, each item {}", T::expected())
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        value.items()?.iter().map(T::from_value).collect()
    }

    fn to_value(&self) -> ParameterValue {
        let items: Vec<_> = self.iter().map(T::to_value).collect();
        ParameterValue::list(Self::KIND, &items).unwrap_or_default()
    }
}

impl<T: ParameterType, const N: usize> ParameterType for [T; N] {
    const KIND: ParameterKind = T::LIST_KIND;

    fn expected() -> String {
        format!("a list of {N} items, each {}", T::expected())
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        Vec::from_value(value)?.try_into().ok()
    }

    fn to_value(&self) -> ParameterValue {
        self.to_vec().to_value()
    }
}

impl<T: ParameterType> ParameterType for Option<T> {
    const KIND: ParameterKind = T::KIND;
    const LIST_KIND: ParameterKind = panic!("a list in a ROS parameter cannot have gaps");

    fn expected() -> String {
        T::expected()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        match value {
            ParameterValue::NotSet => Some(None),
            value => T::from_value(value).map(Some),
        }
    }

    fn to_value(&self) -> ParameterValue {
        self.as_ref().map(T::to_value).unwrap_or_default()
    }
}

impl<T: ParameterNumber> ParameterNumber for Vec<T> {
    type Number = T::Number;
}

impl<T: ParameterNumber, const N: usize> ParameterNumber for [T; N] {
    type Number = T::Number;
}

impl<T: ParameterNumber> ParameterNumber for Option<T> {
    type Number = T::Number;
}
