//! A parameter that names a topic.

use std::ops::Deref;

use crate::{names::Names, ParameterDefault, ParameterKind, ParameterType, ParameterValue};

/// A parameter's value that is a valid topic name, so that a bad one is refused when it is set, and does
/// not fail the callback that uses it.
///
/// ```
/// rclrs_lifecycle::parameter_struct! {
///     struct Inputs {
///         odom_topic: rclrs_lifecycle::TopicName = "odom",
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicName(String);

impl Deref for TopicName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl ParameterDefault<TopicName> for &str {
    fn into_default(self) -> TopicName {
        TopicName(self.into())
    }
}

impl ParameterType for TopicName {
    const KIND: ParameterKind = ParameterKind::String;

    fn expected() -> String {
        "a topic name".into()
    }

    fn from_value(value: &ParameterValue) -> Option<Self> {
        let name = String::from_value(value)?;
        let any_node = Names::new("node", "/namespace", &[], &[]).ok()?;
        any_node.resolve_topic(&name).ok().map(|_| Self(name))
    }

    fn to_value(&self) -> ParameterValue {
        self.0.to_value()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_valid_names_convert() {
        let converts = |name: &str| TopicName::from_value(&name.into()).is_some();
        assert!(["odom", "/a/odom", "~/odom"].into_iter().all(converts));
        assert!(!["", "a b", "odom/", "2d"].into_iter().any(converts));
    }
}
