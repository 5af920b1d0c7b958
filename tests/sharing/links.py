"""Sharing a chat, as its owner does."""

from urllib.parse import urlsplit


def share(owner, chat_url=None, **fields):
    """The path of a new link to the owner's chat."""
    response = owner.post(f"{chat_url or owner.chat_url}/share", data=fields)
    assert response.status_code == 303, response.text
    return urlsplit(owner.open(response.location).html.select_one(".share-link input")["value"]).path


def shown(reader, link):
    return [(turn.question, turn.answer) for turn in reader.open(link).turns]


def continue_from(reader, link):
    """The reader's later messages go to their copy."""
    response = reader.open(link).form("Continue in a copy").submit()
    assert response.status_code == 303, response.text
    reader.open_chat(response.location)
    return reader.open()
