"""Artifacts and canvases: documents that an answer writes beside the chat, and that later answers edit."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from transfer.markdown import as_block, attributes, fenced, heading, paragraphs

_PROSE = {"", "markdown", "plain"}
_LANGUAGES = {"svg+xml": "svg", "react": "jsx", "code": ""}


@dataclass(frozen=True, slots=True)
class Artifact:
    text: str
    title: str | None = None
    #: None for prose, and empty for code in a language that is not named.
    language: str | None = None

    def markdown(self) -> str:
        if not self.text.strip():
            return ""
        body = self.text.strip("\r\n") if self.language is None else fenced(self.text, self.language)
        return paragraphs([heading(self.title), body])


@dataclass(frozen=True, slots=True)
class ArtifactWrite:
    """Makes an artifact, or replaces its whole text."""

    name: str
    artifact: Artifact
    #: Otherwise it keeps any title or language that is not given.
    is_new: bool = False


@dataclass(frozen=True, slots=True)
class ArtifactEdit:
    """Replaces a passage of an artifact."""

    name: str
    #: None if the passage cannot be told, after which the artifact's text is no longer known.
    old: str | None
    new: str


Part = str | ArtifactWrite | ArtifactEdit
#: The artifacts of one branch, by name.
Artifacts = Mapping[str, Artifact]


def write_out(parts: Iterable[Part], before: Artifacts) -> tuple[str, Artifacts]:
    """A message's text, with each artifact that it touched as it left it, and the artifacts from then on."""
    artifacts = dict(before)
    shown: dict[str | int, str | Artifact] = {}
    for place, part in enumerate(parts):
        if isinstance(part, str):
            shown[place] = part
            continue
        known = artifacts.get(part.name, Artifact(""))
        if isinstance(part, ArtifactWrite) and part.is_new:
            shown[part.name] = artifacts[part.name] = part.artifact
        elif isinstance(part, ArtifactWrite):
            new = part.artifact
            language = known.language if new.language is None else new.language
            shown[part.name] = artifacts[part.name] = Artifact(new.text, new.title or known.title, language)
        elif part.old and part.old in known.text:
            edited = replace(known, text=known.text.replace(part.old, part.new, 1))
            shown[part.name] = artifacts[part.name] = edited
        else:
            # The edit cannot be placed, so the new passage stands alone.
            shown[place] = replace(known, text=part.new)
            if part.old is None:
                artifacts[part.name] = replace(known, text="")
    return paragraphs(
        each if isinstance(each, str) else each.markdown() for each in shown.values()
    ), artifacts


def tagged_artifact(found: re.Match[str]) -> str:
    """Replaces markup: a tag that has `attributes` and `text` by its artifact, and any other by nothing."""
    if found["text"] is None:
        return ""
    described = attributes(found["attributes"])
    # Such as text/python, or application/lobe.artifacts.mermaid.
    kind = re.split(r"[/.]", described.get("contentType") or described.get("type", ""))[-1]
    is_prose = kind in _PROSE or found["text"].lstrip().startswith("```")
    language = None if is_prose else described.get("language") or _LANGUAGES.get(kind, kind)
    return as_block(Artifact(found["text"], described.get("title"), language).markdown(), found)
