"""Child processes that end with their parent, however it ends.

The parent holds the child's standard input open and never writes to it. The system closes it
even after `kill -9`, and that is the child's sign to go.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_XET": "1",  # Plain HTTP, which mirrors and proxies also speak.
    "OPENBLAS_NUM_THREADS": "1",
}


def start(
    module: str, *arguments: object, pass_fds: Sequence[int] = (), stdout: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=Path(__file__).parents[1],
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=stdout,
        pass_fds=pass_fds,
        process_group=0,  # Ctrl-C is for the parent, which may need the child while it stops.
    )


def usable_cores() -> int:
    """How many threads a model should use. A container may be allowed fewer cores than it can see."""
    return min(4, os.cpu_count() or 1)


def end_with_parent(clean_up: Callable[[], object] = lambda: None) -> None:
    """In the child: when the parent has gone, clean up and exit, whatever else is running."""

    def watch() -> None:
        try:
            os.read(sys.stdin.fileno(), 1)
            clean_up()
        finally:
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
