"""Pins requirements.in by version and hash for each distro. Needs `uv` and Python 3.11."""

import re
import subprocess
from pathlib import Path

import tomllib

HERE = Path(__file__).parent
DISTROS = ("jazzy", "kilted")
SUPPORTED_WHEEL = re.compile(
    r"-(py[23.py]*-none|cp3\d+-abi3|cp31[0-4]-cp31[0-4])-(any|.*manylinux.*x86_64)"
)
# The per-distro wheels are empty and only select versions. The bootstrapper restarts Python to set
# the library path, which tools/ros has set already.
NOT_INSTALLED = re.compile(rf"ros-({'|'.join(DISTROS)})-.*|ros-wheels-bootstrapper")


def resolve(distro: str) -> str:
    others = tuple(f"ros-{other}-" for other in DISTROS if other != distro)
    lines = (HERE / "requirements.in").read_text().format(distro=distro).splitlines()
    options = "--universal --python-version 3.10 --no-python-downloads --format pylock.toml"
    return subprocess.check_output(
        ["uv", "pip", "compile", "-", *options.split()],
        input="\n".join(line for line in lines if not line.startswith(others)),
        text=True,
    )


def lock(distro: str) -> None:
    lines = ["# Written by lock.py."]
    for package in tomllib.loads(resolve(distro))["packages"]:
        marker = re.sub(r"python_full_version >= '3.10'( and |$)", "", package.get("marker", ""))
        if NOT_INSTALLED.fullmatch(package["name"]) or "== 'win32'" in marker:
            continue
        wheels = [w for w in package.get("wheels", []) if SUPPORTED_WHEEL.search(w["url"])]
        pin = f"{package['name']}=={package['version']}" + (f" ; {marker}" if marker else "")
        hashes = [f"--hash=sha256:{f['hashes']['sha256']}" for f in wheels or [package["sdist"]]]
        lines.append(" ".join([pin, *hashes]))
    (HERE / f"{distro}.lock").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for name in DISTROS:
        lock(name)
