//! A parameter's name, description and constraints.

use std::{
    cmp::Ordering,
    fmt,
    marker::PhantomData,
    ops::{Bound, RangeBounds},
};

use super::{ParameterKind, ParameterNumber, ParameterType, ParameterValue};

/// How to declare a parameter. Start from its name, with [`IntoParameterOptions`] in scope.
///
/// ```
/// use rclrs_lifecycle::{IntoParameterOptions, ParameterOptions};
///
/// let options: ParameterOptions<f64> = "max_speed".range(0.0..=2.0).description("In m/s.");
/// ```
#[derive(Clone, Debug)]
pub struct ParameterOptions<'a, T> {
    pub(super) name: &'a str,
    pub(super) descriptor: Descriptor,
    value: PhantomData<fn() -> T>,
}

impl<'a, T: ParameterType> From<&'a str> for ParameterOptions<'a, T> {
    fn from(name: &'a str) -> Self {
        let descriptor = Descriptor {
            kind: T::KIND,
            expected: Some(T::expected),
            ..Descriptor::default()
        };
        Self {
            name,
            descriptor,
            value: PhantomData,
        }
    }
}

impl<'a, T: ParameterType> From<&'a String> for ParameterOptions<'a, T> {
    fn from(name: &'a String) -> Self {
        name.as_str().into()
    }
}

/// Builds [`ParameterOptions`] from a plain name.
pub trait IntoParameterOptions<'a, T: ParameterType>: Into<ParameterOptions<'a, T>> {
    /// Sets the text that `ros2 param describe` shows.
    fn description(self, description: &str) -> ParameterOptions<'a, T> {
        let mut options = self.into();
        options.descriptor.description = description.trim().to_owned();
        options
    }

    /// Accepts only finite values in `range`. In a list, it bounds every item.
    fn range(self, range: impl RangeBounds<T::Number>) -> ParameterOptions<'a, T>
    where
        T: ParameterNumber,
    {
        let mut options = self.into();
        options.descriptor.range = Some(Range {
            start: range.start_bound().map(ParameterType::to_value),
            end: range.end_bound().map(ParameterType::to_value),
        });
        options
    }

    /// Accepts only finite values above zero, as a frequency or a divisor needs.
    fn positive(self) -> ParameterOptions<'a, T>
    where
        T: ParameterNumber,
    {
        let mut options = self.into();
        options.descriptor.positive = true;
        options
    }

    /// Refuses changes while the parameter is declared. It can still be set while Unconfigured.
    fn read_only(self) -> ParameterOptions<'a, T> {
        let mut options = self.into();
        options.descriptor.read_only = true;
        options
    }
}

impl<'a, T: ParameterType> IntoParameterOptions<'a, T> for &'a str {}
impl<'a, T: ParameterType> IntoParameterOptions<'a, T> for &'a String {}
impl<'a, T: ParameterType> IntoParameterOptions<'a, T> for ParameterOptions<'a, T> {}

/// What other nodes can learn about a parameter, besides its value.
#[derive(Clone, Debug, Default)]
pub(super) struct Descriptor {
    pub(super) kind: ParameterKind,
    pub(super) description: String,
    pub(super) read_only: bool,
    range: Option<Range>,
    positive: bool,
    expected: Option<fn() -> String>,
}

impl Descriptor {
    /// The values that are accepted, in words.
    pub(super) fn expected(&self) -> String {
        let kind = self.expected.map(|expected| expected()).unwrap_or_default();
        match self.range() {
            Some(range) => format!("{kind}, {range}"),
            None => kind,
        }
    }

    /// The range, narrowed by `positive`.
    pub(super) fn range(&self) -> Option<Range> {
        let mut range = self.range.clone();
        if self.positive {
            let zero = ParameterValue::Integer(0);
            let range = range.get_or_insert(Range {
                start: Bound::Unbounded,
                end: Bound::Unbounded,
            });
            if is_within(&zero, &range.start, Ordering::Greater) {
                range.start = Bound::Excluded(zero);
            }
        }
        range
    }
}

#[derive(Clone, Debug)]
pub(super) struct Range {
    pub(super) start: Bound<ParameterValue>,
    pub(super) end: Bound<ParameterValue>,
}

impl Range {
    pub(super) fn contains(&self, value: &ParameterValue) -> bool {
        match (value, value.items()) {
            (_, Some(items)) => items.iter().all(|item| self.contains(item)),
            (ParameterValue::NotSet, _) => true,
            _ => {
                f64::from_value(value).is_some_and(f64::is_finite)
                    && is_within(value, &self.start, Ordering::Greater)
                    && is_within(value, &self.end, Ordering::Less)
            }
        }
    }
}

/// Whether `value` lies on the given `side` of `bound`.
fn is_within(value: &ParameterValue, bound: &Bound<ParameterValue>, side: Ordering) -> bool {
    let compare = |end: &ParameterValue| match (value, end) {
        (ParameterValue::Integer(value), ParameterValue::Integer(end)) => Some(value.cmp(end)),
        _ => f64::from_value(value)?.partial_cmp(&f64::from_value(end)?),
    };
    match bound {
        Bound::Included(end) => compare(end).is_some_and(|order| order != side.reverse()),
        Bound::Excluded(end) => compare(end) == Some(side),
        Bound::Unbounded => true,
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = |bound: &Bound<ParameterValue>, included, excluded| match bound {
            Bound::Included(end) => Some(format!("{included} {end}")),
            Bound::Excluded(end) => Some(format!("{excluded} {end}")),
            Bound::Unbounded => None,
        };
        match (
            words(&self.start, "at least", "above"),
            words(&self.end, "at most", "below"),
        ) {
            (Some(start), Some(end)) => write!(f, "{start} and {end}"),
            (Some(only), None) | (None, Some(only)) => write!(f, "finite and {only}"),
            (None, None) => f.write_str("finite"),
        }
    }
}
