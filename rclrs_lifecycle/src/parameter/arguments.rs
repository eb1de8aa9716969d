//! Takes parameters out of the command line, since rclrs would half apply them or panic.

use super::{
    error::shown,
    overrides::{is_name_part, Origin},
    scalar, Overrides, ParameterError,
};

/// Reads every `-p`, `--param` and `--params-file` in a `--ros-args` section, and returns the rest.
pub(crate) fn split_arguments(
    args: Vec<String>,
) -> Result<(Vec<String>, Overrides), ParameterError> {
    let mut rest = Vec::new();
    let mut overrides = Overrides::default();
    let mut in_ros_args = false;
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        let mut operand = |what: &str| {
            let missing = || ParameterError::malformed(&arg, format!("expected {what} after it"));
            args.next().ok_or_else(missing)
        };
        match arg.as_str() {
            "-p" | "--param" if in_ros_args => add_rule(&mut overrides, &operand("name:=value")?)?,
            "--params-file" if in_ros_args => overrides.load_file(&operand("a file")?)?,
            other => {
                in_ros_args = other == "--ros-args" || (in_ros_args && other != "--");
                rest.push(arg);
            }
        }
    }
    Ok((rest, overrides))
}

/// Adds `name:=value` or `node:name:=value`.
fn add_rule(overrides: &mut Overrides, rule: &str) -> Result<(), ParameterError> {
    let error = |problem: &str| ParameterError::malformed(format!("-p {}", shown(rule)), problem);
    let malformed = || error("expected name:=value or node:name:=value");
    let (target, value) = rule.split_once(":=").ok_or_else(malformed)?;
    let (node, name) = match target.split_once(':') {
        Some((node, name)) => (Some(node), name),
        None => (None, target),
    };
    if name.is_empty() || name.contains(char::is_whitespace) || !node.is_none_or(is_name_part) {
        return Err(malformed());
    }
    let value = scalar::parse_value(value).map_err(|problem| error(&problem))?;
    overrides.push(node, name, value, Origin::Argument);
    Ok(())
}
