"""How often a running answer is read and shown. A busy worker does both less often, so new replies start."""

import time
from collections.abc import Iterable, Iterator
from threading import Event

from background import lag
from parts import Text
from providers.base import StreamEvent

FRAME_SECONDS, LONGEST_FRAME_SECONDS = 0.06, 1
#: How much longer a frame gets for each second of lag past what a worker with time to spare has.
SECONDS_PER_LAG, USUAL_LAG = 50, 0.005
#: An answer that ends sooner than this is never held back.
UNPACED_SECONDS = 0.5
#: A read had to wait for its text if it took so much longer than one whose text was already there.
SHORTEST_WAIT = 0.001
#: No machine needs longer than this for text that is already there.
LONGEST_READ = 0.01


def frame_seconds() -> float:
    return min(FRAME_SECONDS + SECONDS_PER_LAG * max(lag.seconds - USUAL_LAG, 0), LONGEST_FRAME_SECONDS)


def wait_a_frame(unless: Event) -> None:
    lag.wait(unless, frame_seconds())


def by_frames(events: Iterable[StreamEvent], cancellation: Event) -> Iterator[StreamEvent]:
    """Lets text that comes quicker than frames gather. Waking for a chunk costs more than reading it."""
    first_text_at, asked_at = None, time.monotonic()
    has_gathered, read_seconds = False, 0.0
    for event in events:
        came_at = time.monotonic()
        if has_gathered:
            # If a slow machine's reading were taken for waiting, it would read only one chunk a frame.
            has_gathered, read_seconds = False, min(came_at - asked_at, LONGEST_READ)
        yield event
        if isinstance(event, Text):
            first_text_at = first_text_at or came_at
            is_quick = read_seconds + SHORTEST_WAIT < came_at - asked_at < frame_seconds()
            if has_gathered := is_quick and came_at - first_text_at > UNPACED_SECONDS:
                wait_a_frame(cancellation)
        asked_at = time.monotonic()
