"""The pictures and documents that other apps pack beside their chats."""

import binascii
import json
import re
from contextlib import suppress
from functools import cached_property
from posixpath import split

from config import ATTACHMENT_BYTES
from transfer.archive import DAMAGE, ArchiveMember

_GROK_FILE = re.compile(r"(?:^|/)prod-mc-asset-server/++(?P<id>[^/]*+)")
_DEEPSEEK_FILE = re.compile(r"(?:^|/)(?P<id>chat_sessions/[^/]+_files/.+)")
_CHATBOX_FILE = re.compile(r"(?:^|/)resources/resource-\d++\.\w++$")
_CHERRY_FOLDER = re.compile(r"(?:^|/)(?:Data/(?!cherrystudio\.sqlite$)|IndexedDB/|Local Storage/|\.claude/)")
_CHERRY_FILE = re.compile(r"(?:^|/)Data/Files/(?P<id>[^/.]++)[^/]*+$")


class AttachedFiles:
    """Those of one archive or folder."""

    def __init__(self, members: list[ArchiveMember]) -> None:
        self._members = {_path(member): member for member in members}
        self._cherry_roots = {
            folder for folder, name in map(split, self._members) if name in {"data.json", "metadata.json"}
        }

    def __contains__(self, member: ArchiveMember) -> bool:
        """Whether it is something that the app kept for its user, which is not to be read for chats."""
        path = _path(member)
        in_cherry = any(
            path[: found.start()] in self._cherry_roots for found in _CHERRY_FOLDER.finditer(path)
        )
        return in_cherry or any(
            pattern.search(path) for pattern in (_GROK_FILE, _DEEPSEEK_FILE, _CHATBOX_FILE)
        )

    def read(self, reference: str) -> bytes | None:
        """The file that a message names by its id in the app, or holds as a `data:` address."""
        if reference.startswith("data:"):
            with suppress(ValueError):
                return binascii.a2b_base64(reference.partition(";base64,")[2])
        return _content(self._by_id.get(reference))

    @cached_property
    def _by_id(self) -> dict[str, ArchiveMember]:
        files = {}
        for path, member in self._members.items():
            # Beside a file's `content`, Grok may keep a preview of it.
            of_grok = member.name == "content" and _GROK_FILE.search(path)
            if found := of_grok or _DEEPSEEK_FILE.search(path) or _CHERRY_FILE.search(path):
                files[found["id"]] = member
            elif member.name == "manifest.json":
                files |= self._listed_by_chatbox(member)
        return files

    def _listed_by_chatbox(self, manifest: ArchiveMember) -> dict[str, ArchiveMember]:
        root = _path(manifest).removesuffix(manifest.name)
        try:
            return {
                key: self._members[root + resource["path"]]
                for resource in json.loads(_content(manifest) or "")["resources"]
                if root + resource["path"] in self._members
                for key in resource["originalStorageKeys"]
            }
        except (LookupError, TypeError, ValueError, RecursionError):
            return {}


def _path(member: ArchiveMember) -> str:
    return member.path.replace("\\", "/")


def _content(member: ArchiveMember | None) -> bytes | None:
    if member:
        with suppress(*DAMAGE), member.open() as file:
            return file.read(ATTACHMENT_BYTES + 1)
    return None
