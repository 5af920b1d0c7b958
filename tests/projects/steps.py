"""What a user does with a project."""

from io import BytesIO


def add_files(visitor, project, files):
    uploads = [
        (BytesIO(text.encode() if isinstance(text, str) else text), name) for name, text in files.items()
    ]
    return visitor.post(f"/p/{project}/files", data={"files": uploads})


def file_names(visitor, project):
    return [link.text for link in visitor.open(f"/p/{project}").html.select("#files li a")]


def chat_titles(visitor, project):
    return [link.text for link in visitor.open(f"/p/{project}").html.select("#chats li div a")]


def project_ids(visitor):
    """By name, as the list of projects has them."""
    links = visitor.open("/projects").html.select("main li a")
    ids = {link.text: link["href"].removeprefix("/p/") for link in links}
    assert len(ids) == len(links)
    return ids


def set_separate(visitor, project, separate):
    assert visitor.post(f"/p/{project}", data={"separate": int(separate)}).status_code == 303


def delete(visitor, project, chats):
    assert visitor.post(f"/p/{project}/delete", data={"chats": chats}).status_code == 303


def say(visitor, text, project=None):
    """In a new chat, whose address this returns."""
    url = visitor.new_chat(project=project)
    visitor.ask(text)
    return url


def sent_with(visitor, stand_in, text, project=None):
    """All that the model is given with the first message of a new chat."""
    say(visitor, text, project)
    return stand_in.last.text
