//! Gives YAML values the types that ROS gives them (`rcl_yaml_param_parser/src/parse.c`).

use super::{
    yaml::{self, Content, Node},
    ParameterKind, ParameterValue,
};

/// A value, or words for something that no parameter can hold.
pub(super) type Written = Result<ParameterValue, &'static str>;

/// Reads a value that stands alone, as after `-p name:=`.
pub(super) fn parse_value(text: &str) -> Result<ParameterValue, String> {
    let documents = yaml::parse(text.as_bytes()).map_err(|error| error.problem)?;
    let written = match documents.as_slice() {
        [] => Err("empty"),
        [node] => value_of(node),
        _ => Err("several YAML documents"),
    };
    written.map_err(|what| format!("the value is {what}"))
}

pub(super) fn value_of(node: &Node) -> Written {
    match &node.content {
        _ if node.is_blank() => Err("empty"),
        Content::Scalar { text, is_text } => Ok(match is_text {
            true => text.as_str().into(),
            false => unquoted(text),
        }),
        Content::Map(_) => Err("a map"),
        Content::List(items) if items.is_empty() => Ok(ParameterValue::EmptyArray),
        Content::List(items) => {
            let item = |item: &Node| match item.content {
                Content::Scalar { .. } => value_of(item).map_err(|_| "a list with an empty item"),
                _ => Err("a list that holds lists or maps"),
            };
            list(&items.iter().map(item).collect::<Result<Vec<_>, _>>()?)
        }
    }
}

fn list(items: &[ParameterValue]) -> Written {
    // Unlike in ROS, whole numbers may stand among doubles.
    let doubles = || {
        let double = |item: &ParameterValue| match *item {
            ParameterValue::Integer(value) => Some(value as f64),
            ParameterValue::Double(value) => Some(value),
            _ => None,
        };
        let items: Option<Vec<_>> = items.iter().map(double).collect();
        items.map(ParameterValue::DoubleArray)
    };
    ParameterValue::list(ParameterKind::BoolArray, items)
        .or_else(|| ParameterValue::list(ParameterKind::IntegerArray, items))
        .or_else(|| ParameterValue::list(ParameterKind::StringArray, items))
        .or_else(doubles)
        .ok_or("a list of mixed types (unquoted y, n, on and off count as true and false)")
}

fn unquoted(text: &str) -> ParameterValue {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        _ => integer(text)
            .map(ParameterValue::Integer)
            .or_else(|| double(text).map(ParameterValue::Double))
            .unwrap_or_else(|| text.into()),
    }
}

fn split_sign(text: &str) -> (&str, &str) {
    text.split_at(usize::from(text.starts_with(['+', '-'])))
}

/// As C's `strtoll` with base 0: `0x10` is 16 and `010` is 8.
fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = split_sign(text);
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok();
    let magnitude = i128::from(magnitude.filter(|_| !digits.starts_with('+'))?);
    i64::try_from(if sign == "-" { -magnitude } else { magnitude }).ok()
}

/// As C's `strtod`, which refuses what overflows or underflows: the hash `12e4567` stays text.
fn double(text: &str) -> Option<f64> {
    match split_sign(text) {
        ("", ".nan" | ".NaN" | ".NAN") => Some(f64::NAN),
        ("-", ".inf" | ".Inf" | ".INF") => Some(f64::NEG_INFINITY),
        (_, ".inf" | ".Inf" | ".INF") => Some(f64::INFINITY),
        _ => {
            let value: f64 = text.parse().ok()?;
            let mantissa = text.split(['e', 'E']).next()?;
            let is_nonzero = mantissa.contains(|digit| matches!(digit, '1'..='9'));
            (value.is_normal() || !is_nonzero).then_some(value)
        }
    }
}

/// Recovers numbers that `ros2 param set` sends as text: `1e-3`, and lists like `[0.5, 0, 2.5]`.
pub(super) fn numbers_sent_as_text(value: &ParameterValue) -> Option<ParameterValue> {
    let exponent = |text: &String| double(text).filter(|_| text.contains(['e', 'E']));
    match value {
        ParameterValue::String(text) if text.starts_with('[') => parse_value(text).ok(),
        ParameterValue::String(text) => exponent(text).map(ParameterValue::Double),
        ParameterValue::StringArray(items) => {
            let items: Option<_> = items.iter().map(exponent).collect();
            items.map(ParameterValue::DoubleArray)
        }
        _ => None,
    }
}
