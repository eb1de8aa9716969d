"""What the scenes play on: a ROS domain of their own, the programs, and a node to look from."""

import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

# Long, because only a failing demo waits it out.
PATIENCE = 30.0
# Each of these can take DDS off this machine.
NETWORK_SETTINGS = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


class DemoError(Exception):
    """Something was not as the demo says."""


def check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise DemoError(otherwise)


def build() -> dict[str, str]:
    """Builds the workspace, and returns the path of each program by its name."""
    command = ["cargo", "build", "--workspace", "--message-format=json-render-diagnostics"]
    cargo = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    check(cargo.returncode == 0, "the build failed")
    built = [json.loads(line) for line in cargo.stdout.splitlines()]
    return {item["target"]["name"]: item["executable"] for item in built if item.get("executable")}


def claim_domain(cleanup: contextlib.ExitStack) -> int:
    """Finds a domain that neither another demo nor any DDS program on this machine is in."""
    for domain in range(80, 101):
        lock = Path(tempfile.gettempdir(), f"rclrs_lifecycle_domain_{domain}.lock")
        # The ports that RTPS gives to a domain's participants.
        first_port = 7400 + 250 * domain
        with contextlib.suppress(OSError):
            fcntl.flock(cleanup.enter_context(lock.open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            for port in range(first_port, first_port + 250):
                with socket.socket(type=socket.SOCK_DGRAM) as probe:
                    probe.bind(("127.0.0.1", port))
            return domain
    raise DemoError("the ROS domains 80 to 100 are all in use")


class Stage:
    """No program that is started here outlives the `with` block."""

    def __init__(self, programs: dict[str, str]) -> None:
        self._programs = programs
        self._cleanup = contextlib.ExitStack()
        self._logs = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._started: list[tuple[str, subprocess.Popen[bytes]]] = []

        domain = claim_domain(self._cleanup)
        for setting in NETWORK_SETTINGS:
            os.environ.pop(setting, None)
        os.environ.update(ROS_DOMAIN_ID=str(domain), ROS_LOG_DIR=str(self._logs / "ros"))
        if os.environ["ROS_DISTRO"] == "humble":
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        else:
            os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        print(f"ROS 2 {os.environ['ROS_DISTRO']}, domain {domain}, this machine only")

        # The demo reads the manager's log, so that has to be plain and prompt.
        os.environ.update(RCUTILS_COLORIZED_OUTPUT="0", RCUTILS_LOGGING_BUFFERED_STREAM="0")

        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._cleanup.callback(rclpy.shutdown)
        self.node = rclpy.create_node("demo")
        self._cleanup.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)

    def __enter__(self) -> "Stage":
        return self

    def __exit__(
        self, _: type | None, error: BaseException | None, __: TracebackType | None
    ) -> None:
        for _name, process in self._started:
            process.terminate()
        for _name, process in self._started:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()
        if isinstance(error, Exception):
            for log in sorted(self._logs.glob("*.log")):
                print(f"\n--- {log.stem} printed:\n{log.read_text()}", end="", file=sys.stderr)
        self._cleanup.close()

    def _command(self, program: str, *arguments: str) -> list[str]:
        # The kernel ends the program even if the demo is killed outright.
        return ["setpriv", "--pdeathsig", "TERM", self._programs[program], *arguments]

    def start(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        """Starts a program, whose output is shown only if the demo fails."""
        with (self._logs / f"{program}.log").open("ab") as log:
            process = subprocess.Popen(
                self._command(program, *arguments),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._started.append((program, process))
        return process

    def lifecycle(self, *arguments: str, code: int = 0) -> list[str]:
        """Runs the terminal tool, which must exit with `code`, and returns the lines it printed."""
        with tempfile.TemporaryFile("w+") as output:
            tool = subprocess.Popen(
                self._command("lifecycle", *arguments), stdout=output, stderr=output
            )
            self._started.append(("lifecycle", tool))
            self.until("the tool exits", lambda: tool.poll() is not None)
            output.seek(0)
            printed = output.read()
        check(tool.returncode == code, f"lifecycle exited with {tool.returncode}:\n{printed}")
        return printed.splitlines()

    def log_line(self, program: str, text: str) -> str:
        """Waits until a program has logged `text`, and returns that line without its prefix."""
        log = self._logs / f"{program}.log"
        self.until(f"{program} says {text!r}", lambda: text in log.read_text())
        line = next(line for line in log.read_text().splitlines() if text in line)
        return line[line.index(text) :]

    def interrupt(self) -> None:
        """Sends Ctrl-C to every program that is running, each of which must exit with 0."""
        running = [(name, process) for name, process in self._started if process.poll() is None]
        for _, process in running:
            process.send_signal(signal.SIGINT)
        self.until("the programs exit", lambda: all(p.poll() is not None for _, p in running))
        for name, process in running:
            check(process.returncode == 0, f"{name} exited with {process.returncode}")

    def until(self, what: str, condition: Callable[[], object]) -> None:
        """Runs the demo's callbacks until the condition holds."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            check(time.monotonic() < deadline, f"waited {PATIENCE:.0f} s in vain until {what}")
            self._executor.spin_once(timeout_sec=0.01)

    def listen(self, seconds: float) -> None:
        """Runs the demo's callbacks for a while."""
        end = time.monotonic() + seconds
        self.until("time has passed", lambda: time.monotonic() >= end)

    def result(self, what: str, future: Any) -> Any:
        self.until(f"{what} comes", future.done)
        return future.result()
