"""What passes between the processes: one JSON object on each line."""

import json
from typing import Any

Frame = dict[str, Any]

#: Raise this when frames change, so that workers which reload with new code start a server of their own.
VERSION = 2

END: Frame = {}  # Closes every answer, so that a cut one can be told from a whole one.
BUSY = "The local model did not answer in time: it is still loading, or busy."


class Unavailable(Exception):
    """A model cannot be used now. The message is the reason, for an admin.

    `failed` is false while waiting will help: the model is downloading, loading or busy.
    """

    def __init__(self, reason: str, *, failed: bool) -> None:
        super().__init__(reason)
        self.failed = failed

    def frame(self) -> Frame:
        return {"unavailable": str(self), "failed": self.failed}


def encode(frame: Frame) -> bytes:
    return json.dumps(frame, ensure_ascii=False).encode(errors="replace") + b"\n"


def decode(line: bytes) -> Frame:
    """The frame on this line. One that reports `Unavailable` is raised instead."""
    frame: Frame = json.loads(line)
    if "unavailable" in frame:
        raise Unavailable(frame["unavailable"], failed=frame["failed"])
    return frame
