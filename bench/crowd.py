"""Many replies at once."""

import asyncio
import math
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from bench.contender import PATIENCE_SECONDS


@dataclass
class Outcome:
    #: Milliseconds from when each message was due to its first word, in order. Infinite if none came.
    waits: list[float]
    stored: int
    most_at_once: int

    def percentile(self, percent):
        return self.waits[math.ceil(len(self.waits) * percent / 100) - 1]


def ask(server, model, people, *, chats_each=None, over_seconds=0, delay=0.5):
    """Send a message in each of these people's chats, evenly over so many seconds, and read every answer."""
    places = [(person, chat) for person in people for chat in person.chats[:chats_each]]
    # One person's chats are not next to each other in time.
    places.sort(key=lambda place: place[0].chats.index(place[1]))
    messages = [(person, chat, *model.question()) for person, chat in places]
    times = asyncio.run(_ask(server, people, messages, over_seconds, delay))
    return Outcome(
        waits=sorted(1000 * ((shown or math.inf) - due) for due, shown, _ in times),
        stored=server.count_stored([(person, chat, ticket) for person, chat, _, ticket in messages]),
        most_at_once=max(sum(due <= moment < end for due, _, end in times) for moment, _, _ in times),
    )


async def _ask(server, people, messages, over_seconds, delay):
    async def one(due, person, *message):
        await asyncio.sleep(due - time.time())
        shown = None
        with suppress(TimeoutError, ConnectionError):
            shown = await asyncio.wait_for(senders[person.name](*message), PATIENCE_SECONDS)
        return due, shown, time.time()

    async with AsyncExitStack() as tabs:
        senders = {person.name: await tabs.enter_async_context(server.tab(person)) for person in people}
        start, apart = time.time() + delay, over_seconds / len(messages)
        return await asyncio.gather(*(one(start + n * apart, *each) for n, each in enumerate(messages)))
