"""Converts a file in a child process, and keeps the result beside the original.

That way a decoder's crash ends no replies, and all of its memory goes back.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from atomic_write import sync_name
from providers.base import Cancellation

LIMITED = Path(__file__).with_name("run_with_limits.py")
#: By the clock. nginx waits 60 for the answer to an upload.
LONGEST_SECONDS = 50
SCALED, TEXT, SIGNATURE, PARTIAL = ".scaled", ".text", ".signature", ".partial"
SHEET_NAMES, SHEETS = ".sheets", tuple(f".csv{place}" for place in range(10))


class ProcessLimits(NamedTuple):
    cpu_seconds: int
    memory_bytes: int


def run(
    program: Path,
    *arguments: object,
    limits: ProcessLimits,
    cancellation: Cancellation | None = None,
    stdin: bytes = b"",
) -> tuple[int, bytes]:
    """Its exit status, which is negative for a signal, and what it printed."""
    command = [sys.executable, "-P", *map(str, (LIMITED, *limits, program, *arguments))]
    cancellation = cancellation or Cancellation()
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        cancellation.interrupt = process.kill
        try:
            if cancellation.is_set():
                process.kill()
            output, _ = process.communicate(stdin, timeout=LONGEST_SECONDS)
        except subprocess.TimeoutExpired:
            return -signal.SIGKILL, b""
        finally:
            cancellation.interrupt = None
            process.kill()
    return process.returncode, output


def write_new(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    sync_name(path)


def keep(data: bytes, copy: Path, original: Path) -> None:
    # A crash can leave this behind.
    partial = original.with_suffix(PARTIAL)
    partial.unlink(missing_ok=True)
    try:
        write_new(partial, data)
        partial.replace(copy)
    finally:
        partial.unlink(missing_ok=True)
    # Its owner may have deleted the original meanwhile.
    if not original.exists():
        copy.unlink(missing_ok=True)


def delete_copies(original: Path) -> None:
    for suffix in (SCALED, TEXT, SIGNATURE, PARTIAL, SHEET_NAMES, *SHEETS):
        original.with_suffix(suffix).unlink(missing_ok=True)
