"""Builds the project and shows it at work on real DDS, on this machine only."""

import argparse
import signal
import sys

import navigation
import talker
from stage import DemoError, Stage, build


def main() -> int:
    argparse.ArgumentParser(prog="tools/demo", description=__doc__).parse_args()
    # Unwinding is what stops the programs.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        with Stage(build()) as stage:
            talker.play(stage)
            navigation.play(stage)
    except DemoError as error:
        print(f"\nThe demo failed: {error}", file=sys.stderr)
        return 1
    print("\nEvery check passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
