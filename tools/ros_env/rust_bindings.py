"""Writes Rust bindings with the names and shape that rosidl_generator_rs gives them.

That generator is on no package index. Usage: rust_bindings.py DISTRO WHEEL_PREFIX OUTPUT_PREFIX
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import definitions
from rosidl_adapter.parser import Constant, Type, parse_message_string

# Every build compiles all of these and what they use, so list no more than the project needs.
PACKAGES = [
    "action_msgs",
    "bond",
    "diagnostic_msgs",
    "geometry_msgs",
    "lifecycle_msgs",
    "nav2_msgs",
    "nav_msgs",
    "rcl_interfaces",
    "rosgraph_msgs",
    "sensor_msgs",
    "std_msgs",
    "std_srvs",
    "tf2_msgs",
]
PRIMITIVES = {"bool": "bool", "byte": "u8", "char": "u8", "float32": "f32", "float64": "f64"} | {
    f"{sign}int{bits}": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
KEYWORDS = {"type", "ref", "match", "move", "loop", "box", "final", "override"}
# Jazzy's wheels stand in for Humble's definitions, and these came after Humble.
NOT_IN_HUMBLE = re.compile(r"LoggerLevel|PolygonInstance")
UUID = "unique_identifier_msgs/UUID goal_id"
MACROS = (Path(__file__).parent / "rust_bindings.rs").read_text()


@dataclass
class Message:
    name: str
    fields: dict[str, Type]
    constants: list[Constant]


def parse(package: str, name: str, text: str) -> Message:
    spec = parse_message_string(package, "Message", text)
    fields = {f.name + "_" * (f.name in KEYWORDS): f.type for f in spec.fields}
    placeholder = {"structure_needs_at_least_one_member": Type("uint8")}
    return Message(name, fields or placeholder, spec.constants)


def messages(package: str, path: Path) -> Iterator[Message]:
    """Yields the messages that a definition stands for, those of the action protocol included."""
    name = path.stem
    parts = re.split(r"^---\s*$", path.read_text(), flags=re.M)
    suffixes = {1: [""], 2: ["_Request", "_Response"], 3: ["_Goal", "_Result", "_Feedback"]}
    for suffix, text in zip(suffixes[len(parts)], parts, strict=True):
        yield parse(package, name + suffix, text)
    if path.suffix != ".action":
        return
    for suffix, text, part in (
        ("FeedbackMessage", UUID, "Feedback"),
        ("SendGoal_Request", UUID, "Goal"),
        ("SendGoal_Response", "bool accepted\nbuiltin_interfaces/Time stamp", None),
        ("GetResult_Request", UUID, None),
        ("GetResult_Response", "int8 status", "Result"),
    ):
        message = parse(package, f"{name}_{suffix}", text)
        if part:
            message.fields[part.lower()] = Type(f"{package}/{name}_{part}")
        yield message


def element_type(ros: Type, rmw: bool) -> str:
    if ros.pkg_name:
        kind = "action" if "_" in ros.type else "msg"
        return f"crate::{ros.pkg_name}::{kind}::{'rmw::' * rmw}{ros.type}"
    if ros.type in PRIMITIVES:
        return PRIMITIVES[ros.type]
    string = "WString" if ros.type == "wstring" else "String"
    if ros.string_upper_bound:
        return f"rosidl_runtime_rs::Bounded{string}<{ros.string_upper_bound}>"
    return f"rosidl_runtime_rs::{string}" if rmw else "std::string::String"


def field_type(ros: Type, rmw: bool) -> str:
    element = element_type(ros, rmw or ros.is_upper_bound)
    if not ros.is_array:
        return element
    if ros.is_upper_bound:
        return f"rosidl_runtime_rs::BoundedSequence<{element}, {ros.array_size}>"
    if ros.array_size:
        return f"[{element}; {ros.array_size}]"
    return f"rosidl_runtime_rs::Sequence<{element}>" if rmw else f"Vec<{element}>"


def conversions(ros: Type, field: str) -> tuple[str, str]:
    """Gives expressions that turn the borrowed field into its rmw form, and the owned rmw back."""
    if field_type(ros, True) == field_type(ros, False):
        return f"{field}.clone()", field
    if ros.type in PRIMITIVES:
        return f"{field}.as_slice().into()", f"{field}.into()"  # One slice copy each way.
    there, back = "{}.as_str().into()", "{}.to_string()"
    if ros.pkg_name:
        there, back = "to_rmw(&{})", "rosidl_runtime_rs::Message::from_rmw_message({})"
    if not ros.is_array:
        return there.format(field), back.format(field)
    there, back = f"map(|x| {there.format('(*x)')})", f"map(|x| {back.format('x')})"
    if ros.array_size:
        return f"{field}.each_ref().{there}", f"{field}.{back}"
    return f"{field}.iter().{there}.collect()", f"{field}.into_iter().{back}.collect()"


def structure(message: Message, rmw: bool) -> str:
    fields = "".join(f"  pub {n}: {field_type(t, rmw)},\n" for n, t in message.fields.items())
    constants = "".join(
        f"  pub const {c.name}: {PRIMITIVES.get(c.type, '&str')} = {json.dumps(c.value)};\n"
        for c in message.constants
    )
    return (
        "#[repr(C)]\n" * rmw
        + "#[allow(non_camel_case_types)]\n#[derive(Clone, Debug, PartialEq, PartialOrd)]\n"
        + f"pub struct {message.name} {{\n{fields}}}\nimpl {message.name} {{\n{constants}}}\n"
    )


def module(package: str, kind: str, paths: list[Path], rmw: bool) -> str:
    def link(macro: str, name: str) -> str:
        return f'{macro}!({name}, "{kind}");\n'

    def service(name: str) -> str:
        return f'service!({name}, {name}_Request, {name}_Response, "{kind}");\n'

    # The rmw module is nested in the other one, and so sees its macros.
    code = "" if rmw else MACROS.replace("PACKAGE", package)
    for path in paths:
        for message in messages(package, path):
            code += structure(message, rmw)
            if rmw:
                code += link("rmw_message", message.name)
                continue
            pairs = {name: conversions(t, f"msg.{name}") for name, t in message.fields.items()}
            arms = "".join(f"  {name}: {there}, {back};\n" for name, (there, back) in pairs.items())
            code += f"message!({message.name}, msg,\n{arms});\n"
        name = path.stem
        if kind == "srv":
            code += service(name)
        if kind == "action":
            code += service(f"{name}_SendGoal") + service(f"{name}_GetResult")
            if not rmw:
                parts = (
                    "",
                    "_Goal",
                    "_Result",
                    "_Feedback",
                    "_FeedbackMessage",
                    "_SendGoal",
                    "_GetResult",
                )
                code += link("action", ", ".join(name + part for part in parts))
    return code


def write_crate(package: str, paths: list[Path], uses: list[str], crate: Path) -> None:
    for kind in definitions.KINDS:
        if chosen := [path for path in paths if path.suffix == f".{kind}"]:
            (crate / "src" / kind).mkdir(parents=True, exist_ok=True)
            (crate / f"src/{kind}.rs").write_text(module(package, kind, chosen, False))
            (crate / f"src/{kind}/rmw.rs").write_text(module(package, kind, chosen, True))
    (crate / "Cargo.toml").write_text(
        f'[package]\nname = "{package}"\nversion = "0.0.0"\nedition = "2021"\n'
        + "[package.metadata.ros-env]\ninclude = true\n[dependencies]\n"
        + "".join(f'{name} = "*"\n' for name in uses)
    )


def main(distro: str, wheels: str, output: str) -> None:
    roots = [Path(wheels, "share"), *definitions.layers(distro)]
    packages = list(PACKAGES)
    for package in packages:
        paths = definitions.files(package, roots)
        paths = [p for p in paths if not (distro == "humble" and NOT_IN_HUMBLE.search(p.stem))]
        uses = definitions.dependencies(package, paths)
        packages += [name for name in uses if name not in packages]
        write_crate(package, paths, uses, Path(output, "share", package, "rust"))


if __name__ == "__main__":
    main(*sys.argv[1:])
