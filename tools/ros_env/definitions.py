"""Finds and reads the interface definitions of a distro."""

import re
from collections.abc import Iterable
from pathlib import Path

KINDS = ("msg", "srv", "action")
OURS = Path(__file__).parent / "interfaces"
# A folder under interfaces/ holds only what differs from the distros listed before it.
LAYERS = {
    "humble": ("jazzy", "humble"),
    "jazzy": ("jazzy",),
    "kilted": ("jazzy", "kilted"),
    "lyrical": ("jazzy", "kilted", "lyrical"),
}


def layers(distro: str) -> list[Path]:
    return [OURS / name for name in LAYERS[distro]]


def files(package: str, roots: Iterable[Path]) -> list[Path]:
    """Lists a package's definitions. One in a later root replaces its namesake in an earlier."""
    found = {
        (kind, path.name): path
        for root in roots
        for kind in KINDS
        for path in (root / package / kind).glob(f"*.{kind}")
    }
    return [found[key] for key in sorted(found)]


def dependencies(package: str, paths: list[Path]) -> list[str]:
    """Lists the other packages whose types these definitions use."""
    used = {name for path in paths for name in re.findall(r"^\s*(\w+)/", path.read_text(), re.M)}
    if any(path.suffix == ".action" for path in paths):
        used |= {"action_msgs", "builtin_interfaces", "unique_identifier_msgs"}
    return sorted(used - {package})
