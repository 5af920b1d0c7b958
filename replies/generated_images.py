"""The images that a model makes: kept as attachments of its answer, and given back to it to be changed."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import exists, or_, select

import privacy
from background import off_loop
from config import ATTACHMENT_BYTES
from database import db, release_connection, writing
from documents import converting, images
from documents.file_types import kind_of
from memory import Pair, WindowFile
from models import Attachment, Chat, Statement, Tombstone, Turn
from parts import IMAGES_ONLY, File, GeneratedImage, Part, Signature, Text
from providers.base import Fault, ImageData, Message, Model, ProviderError
from repeats.tracing import GivenContext
from replies.attachment_parts import image_part
from replies.what_was_given import given_for

#: Those that every browser shows, with their endings.
SUFFIXES = {"image/png": "png", "image/jpeg": "jpg", "image/webp": "webp", "image/gif": "gif"}
MOST_IN_AN_ANSWER = 20


def store(image: ImageData, turn_id: int, claim: str | None) -> GeneratedImage | None:
    """None if the turn is no longer this reply's to write. What is no image raises `ProviderError`.

    Like an answer's text, it counts towards its owner's storage but is not refused for lack of it.
    """
    media_type = off_loop(kind_of, image.content).media_type
    if media_type not in SUFFIXES or len(image.content) > ATTACHMENT_BYTES:
        raise ProviderError(Fault.GARBLED)
    owner = db.session.execute(select(Chat.id, Chat.user_id).join(Turn).where(Turn.id == turn_id)).first()
    release_connection()
    if owner is None:
        return None
    file = Attachment(user_id=owner.user_id, chat_id=owner.id, turn_id=turn_id, generated=True)
    file.name, file.file = f"image-{secrets.token_hex(4)}.{SUFFIXES[media_type]}", secrets.token_hex(16)
    file.media_type, file.size = media_type, len(image.content)
    path, is_kept = file.path, False
    try:
        off_loop(converting.write_new, path, image.content)
        if image.signature:
            off_loop(
                converting.write_new, path.with_suffix(converting.SIGNATURE), image.signature.value.encode()
            )
        if images.scale(file) not in {None, images.ImageProblem.UNFINISHED}:
            raise ProviderError(Fault.GARBLED)
        is_kept = _attach(file, owner.id, claim)
    finally:
        if not is_kept:
            path.unlink(missing_ok=True)
            converting.delete_copies(path)
    return (
        GeneratedImage(file.name, image.signature and replace(image.signature, value="")) if is_kept else None
    )


def _attach(file: Attachment, chat_id: str, claim: str | None) -> bool:
    db.session.expunge_all()
    with writing():
        chat = Chat.lock(chat_id)
        turn = chat.find_turn(file.turn_id) if chat else None
        if chat is None or turn is None or turn.claim != claim:
            return False
        if len(turn.generated_images) >= MOST_IN_AN_ANSWER:
            raise ProviderError(Fault.TOKEN_LIMIT)
        db.session.add(file)
        chat.record_change([turn.id], grown=file.size)
    return True


def answers(pairs: Sequence[Pair], files: Sequence[WindowFile], model: Model) -> Iterator[Message]:
    """A message for each pair's answer. An image model gets its images in them, and any other only text."""
    is_unchanged = True
    for pair in pairs:
        turn_id = pair.questions[-1].turn_id
        given = {file.id for file in files if file.generated and file.turn_id == turn_id}
        if model.makes_images and given and (turn := db.session.get(Turn, turn_id)):
            # Each signature was made with the ones before it in view.
            is_unchanged = is_unchanged and _has_all_it_was_given(turn)
            stored = [file for file in turn.generated_images if file.id in given and file.path.exists()]
            parts = tuple(_with_images(turn, stored, signed=is_unchanged))
            yield Message("model", parts or (Text(pair.answer),))
        else:
            yield Message.of("model", pair.answer)


def _with_images(turn: Turn, files: Sequence[Attachment], *, signed: bool) -> Iterator[Part]:
    def vouched(signature: Signature | None) -> Signature | None:
        return replace(signature, prompt_hash=None) if signature and signed else None

    unplaced = {file.name: file for file in files}
    for part in turn.parts:
        if isinstance(part, Text) and part.text.strip() not in {"", IMAGES_ONLY}:
            yield Text(part.text, vouched(part.signature))
        elif isinstance(part, GeneratedImage) and (file := unplaced.pop(part.name, None)):
            # The copy may have lost detail, and each edit would lose more.
            yield File(file.name, file.media_type, file.path, _with_value(vouched(part.signature), file))
    # An imported answer's parts do not say where its images were.
    yield from map(image_part, unplaced.values())


def _with_value(signature: Signature | None, image: Attachment) -> Signature | None:
    """None after a restore, because a backup holds only the image."""
    try:
        return signature and replace(
            signature, value=image.path.with_suffix(converting.SIGNATURE).read_text()
        )
    except FileNotFoundError:
        return None


def _has_all_it_was_given(turn: Turn) -> bool:
    """Whether nothing that the answer's signatures could repeat is forgotten, rewritten or out of reach."""
    if (given := given_for(turn)) is None:
        return False
    return (
        all(earlier and not earlier.withheld for earlier in given.window)
        and all(file and not file.dropped for file in given.files)
        and all(note and note.written_at <= given.at for note in given.notes)
        and all(said and (said.corrected_at or given.at) <= given.at for said in given.statements)
        and all((*given.quotes, *given.project_files))
        and _is_within_reach(turn)
        and not ((given.earlier or given.unlisted) and _has_lost_turns(turn.chat_id))
    )


def _is_within_reach(turn: Turn) -> bool:
    """Either chat may since have moved into or out of a separate project, or out of recall."""
    scope = privacy.scope_of(turn.chat)
    shown = GivenContext.of(turn.id, turn.chat_id, turn.created_at, turn.given)
    stated_in = select(Statement.turn_id).where(Statement.id.in_(list(shown.statement_ids)))
    turn_ids = [*shown.turn_ids, *db.session.scalars(stated_in)]
    elsewhere = select(Turn.id).join(Chat).where(Turn.id.in_(turn_ids), Chat.id != turn.chat_id)
    reached = elsewhere.where(privacy.RECALLABLE, scope.holds())
    if set(db.session.scalars(elsewhere)) != set(db.session.scalars(reached)):
        return False
    return set(shown.note_ids) <= {note.id for note in privacy.notes_in_force(turn.chat.user, scope)}


def _has_lost_turns(chat_id: str) -> bool:
    hidden = exists().where(Turn.chat_id == chat_id, Turn.forgotten | Turn.withheld)
    return bool(db.session.scalar(select(or_(hidden, exists().where(Tombstone.chat_id == chat_id)))))
