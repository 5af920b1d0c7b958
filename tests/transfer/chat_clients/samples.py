"""What the made-up exports of several apps have in common."""

import base64
from datetime import UTC, datetime

from tests.pictures import flag, saved

KEY = "sk-never-to-be-stored"
PNG = saved(flag(), "PNG")
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
NOON = datetime(2025, 3, 4, 12, tzinfo=UTC)


def ms(minutes=0):
    return int(NOON.timestamp() + 60 * minutes) * 1000


def iso(minutes=0):
    return datetime.fromtimestamp(ms(minutes) / 1000, UTC).isoformat()


def lobe(name, role, text, at, parent=None, **more):
    place = {"sessionId": "s", "topicId": "t", "parentId": parent}
    return {"id": name, "role": role, "content": text, "createdAt": iso(at)} | place | more


def chatbox(name, role, text, *parts, **more):
    parts = [*parts, {"type": "text", "text": text}]
    return {"id": name, "role": role, "contentParts": parts, "timestamp": ms()} | more
