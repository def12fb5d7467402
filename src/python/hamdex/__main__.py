"""The `hamdex` command."""

import signal
import sys

from . import _native


def main() -> int:
    # The command has its own handler, which would pass the signal on to Python's.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["hamdex", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
