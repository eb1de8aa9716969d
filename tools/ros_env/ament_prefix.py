"""Turns the virtual environment that runs it into a prefix that Rust and CMake can build against.

Usage: ament_prefix.py DISTRO
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import definitions
import numpy

PREFIX = Path(sys.prefix)
WITHOUT_WHEEL = ("bond", "nav2_msgs", "tf2_msgs")


def run(*command: str | Path) -> str:
    """Runs a command, and shows its output only if it fails."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\n{command[0]} failed with status {done.returncode}")
    return done.stdout


def repair_libraries() -> None:
    # rclrs links this name, which the wheels lack.
    (PREFIX / "lib/librmw_implementation.so").symlink_to("librmw_fastrtps_cpp.so")
    # These list Python extension libraries that they never call and a Rust program cannot load.
    for name in ("rcl", "rcl_action", "rcl_lifecycle"):
        library = PREFIX / f"lib/lib{name}.so"
        for needed in run("patchelf", "--print-needed", library).split():
            if "_generator_py" in needed:
                run("patchelf", "--remove-needed", needed, library)


def repair_cmake_files() -> None:
    """Replaces the paths of the machine that built the wheels."""
    replacements = {
        r'/opt/python/[^;"]*/numpy/_?core/include': numpy.get_include(),
        r'/opt/python/[^;"]*/include/python[\d.]+': sysconfig.get_path("include"),
        r"/usr/lib64/libtinyxml2\.so": "",
    }
    for path in (PREFIX / "share").rglob("*.cmake"):
        text = path.read_text()
        for pattern, local in replacements.items():
            text = re.sub(pattern, local, text)
        path.write_text(text)


def build_interfaces(package: str, distro: str, source: Path) -> None:
    paths = definitions.files(package, definitions.layers(distro))
    uses = definitions.dependencies(package, paths)
    names = [f"{path.parent.name}/{path.name}" for path in paths]
    for name, path in zip(names, paths, strict=True):
        (source / name).parent.mkdir(exist_ok=True)
        shutil.copy(path, source / name)
    (source / "package.xml").write_text(f"""<package format="3">
        <name>{package}</name><version>0.0.0</version><license>Apache-2.0</license>
        <description>The part of {package} that rclrs_lifecycle uses.</description>
        <maintainer email="maintainers@example.org">rclrs_lifecycle maintainers</maintainer>
        {"".join(f"<depend>{name}</depend>" for name in uses)}
        <member_of_group>rosidl_interface_packages</member_of_group></package>""")
    (source / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.20)
        project({package})
        foreach(name ament_cmake rosidl_default_generators {" ".join(uses)})
          find_package(${{name}} REQUIRED)
        endforeach()
        rosidl_generate_interfaces({package} {" ".join(names)} DEPENDENCIES {" ".join(uses)})
        ament_package()""")
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": PREFIX,
        "Python3_EXECUTABLE": sys.executable,
    }
    build = source / "build"
    run("cmake", "-GNinja", "-S", source, "-B", build, *(f"-D{k}={v}" for k, v in options.items()))
    run("cmake", "--build", build, "--target", "install")


def main(distro: str) -> None:
    repair_libraries()
    repair_cmake_files()
    for package in WITHOUT_WHEEL:
        print(f"  {package}", flush=True)
        with tempfile.TemporaryDirectory(dir=PREFIX) as source:
            build_interfaces(package, distro, Path(source))


if __name__ == "__main__":
    main(*sys.argv[1:])
