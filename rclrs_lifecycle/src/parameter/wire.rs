//! Parameters as `rcl_interfaces` messages.

use std::{ops::Bound, sync::Arc};

use ros_env::{builtin_interfaces::msg::Time, rcl_interfaces::msg};

use super::{
    context::Verdict, error::shown, events::Event, ParameterError, ParameterKind, ParameterStore,
    ParameterType, ParameterValue,
};

impl From<ParameterValue> for msg::ParameterValue {
    fn from(value: ParameterValue) -> Self {
        let mut message = Self {
            type_: value.kind() as u8,
            ..Self::default()
        };
        match value {
            ParameterValue::NotSet | ParameterValue::EmptyArray => {}
            ParameterValue::Bool(value) => message.bool_value = value,
            ParameterValue::Integer(value) => message.integer_value = value,
            ParameterValue::Double(value) => message.double_value = value,
            ParameterValue::String(value) => message.string_value = value,
            ParameterValue::ByteArray(value) => message.byte_array_value = value,
            ParameterValue::BoolArray(value) => message.bool_array_value = value,
            ParameterValue::IntegerArray(value) => message.integer_array_value = value,
            ParameterValue::DoubleArray(value) => message.double_array_value = value,
            ParameterValue::StringArray(value) => message.string_array_value = value,
        }
        message
    }
}

/// Fails with the message's type number if ROS defines no such type.
impl TryFrom<msg::ParameterValue> for ParameterValue {
    type Error = u8;

    fn try_from(message: msg::ParameterValue) -> Result<Self, u8> {
        use msg::ParameterType as Type;
        Ok(match message.type_ {
            Type::PARAMETER_NOT_SET => Self::NotSet,
            Type::PARAMETER_BOOL => Self::Bool(message.bool_value),
            Type::PARAMETER_INTEGER => Self::Integer(message.integer_value),
            Type::PARAMETER_DOUBLE => Self::Double(message.double_value),
            Type::PARAMETER_STRING => Self::String(message.string_value),
            Type::PARAMETER_BYTE_ARRAY => Self::ByteArray(message.byte_array_value),
            Type::PARAMETER_BOOL_ARRAY => Self::BoolArray(message.bool_array_value),
            Type::PARAMETER_INTEGER_ARRAY => Self::IntegerArray(message.integer_array_value),
            Type::PARAMETER_DOUBLE_ARRAY => Self::DoubleArray(message.double_array_value),
            Type::PARAMETER_STRING_ARRAY => Self::StringArray(message.string_array_value),
            unknown => return Err(unknown),
        })
    }
}

pub(super) fn named_value(
    message: msg::Parameter,
) -> Result<(String, ParameterValue), ParameterError> {
    match message.value.try_into() {
        Ok(value) => Ok((message.name, value)),
        Err(number) => Err(ParameterError::malformed(
            format!("parameter {}", shown(&message.name)),
            format!("ROS has no type with the number {number}"),
        )),
    }
}

pub(super) fn result(verdict: Verdict) -> msg::SetParametersResult {
    msg::SetParametersResult {
        successful: verdict.is_ok(),
        reason: verdict
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default(),
    }
}

pub(super) fn event(event: Event, node: &str, stamp: Time) -> msg::ParameterEvent {
    let messages = |parameters: Vec<(Arc<str>, ParameterValue)>| {
        let message = |(name, value): (Arc<str>, ParameterValue)| msg::Parameter {
            name: name.to_string(),
            value: value.into(),
        };
        parameters.into_iter().map(message).collect()
    };
    msg::ParameterEvent {
        stamp,
        node: node.to_owned(),
        new_parameters: messages(event.new),
        changed_parameters: messages(event.changed),
        deleted_parameters: messages(event.deleted),
    }
}

pub(super) fn describe(store: &ParameterStore, name: String) -> msg::ParameterDescriptor {
    let mut message = msg::ParameterDescriptor {
        type_: store.kind(&name) as u8,
        ..Default::default()
    };
    let descriptor = store.descriptor(&name);
    message.name = name;
    let Some(descriptor) = descriptor else {
        message.dynamic_typing = true;
        return message;
    };
    message.description.clone_from(&descriptor.description);
    message.additional_constraints = descriptor.expected();
    message.read_only = descriptor.read_only;
    match (descriptor.range(), descriptor.kind) {
        (Some(range), ParameterKind::Integer) => {
            message.integer_range.extend([msg::rmw::IntegerRange {
                from_value: end(&range.start, |x: i64| x.saturating_add(1)).unwrap_or(i64::MIN),
                to_value: end(&range.end, |x: i64| x.saturating_sub(1)).unwrap_or(i64::MAX),
                step: 0,
            }]);
        }
        (Some(range), ParameterKind::Double) => {
            message
                .floating_point_range
                .extend([msg::rmw::FloatingPointRange {
                    from_value: end(&range.start, f64::next_up).unwrap_or(f64::MIN),
                    to_value: end(&range.end, f64::next_down).unwrap_or(f64::MAX),
                    step: 0.0,
                }]);
        }
        _ => {}
    }
    message
}

/// The last value inside a bound: the message's ranges include both of their ends.
fn end<T: ParameterType>(bound: &Bound<ParameterValue>, inward: fn(T) -> T) -> Option<T> {
    match bound {
        Bound::Included(end) => T::from_value(end),
        Bound::Excluded(end) => T::from_value(end).map(inward),
        Bound::Unbounded => None,
    }
}
