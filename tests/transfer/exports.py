"""Builds exports in the shapes that other apps write them."""

import io
import json
import tarfile
import zipfile
from html import escape
from itertools import cycle

START = 1_750_000_000


def node(name, parent, role, text, *, at=0, kind="text", **more):
    content = {"content_type": kind, "parts": text if isinstance(text, list) else [text]}
    message = {"id": name, "author": {"role": role}, "create_time": START + at, "content": content, **more}
    return {"id": name, "parent": parent, "message": message}


def chatgpt_tree(name, *nodes, current=None, **more):
    mapping = {"root": {"id": "root", "parent": None, "message": None}} | {each["id"]: each for each in nodes}
    return {"conversation_id": name, "title": name, "mapping": mapping, "current_node": current, **more}


def chatgpt(name, *texts, roles=("user", "assistant"), **more):
    """A chat with no branches."""
    nodes = [
        node(f"m{at}", f"m{at - 1}" if at else "root", role, text, at=at)
        for at, (role, text) in enumerate(zip(cycle(roles), texts))
    ]
    return chatgpt_tree(name, *nodes, current=nodes[-1]["id"] if nodes else "root", **more)


def claude(name, *messages):
    senders = cycle(["human", "assistant"])
    listed = [{"uuid": f"m{at}", "sender": next(senders), **each} for at, each in enumerate(messages)]
    return {"uuid": name, "name": name, "created_at": "2025-03-01T08:00:00Z", "chat_messages": listed}


def tool_use(name, **given):
    return {"type": "tool_use", "name": name, "input": given}


def deepseek(name, *messages):
    """Each message is its parent's number, then its fragments. They are numbered from 1."""
    mapping = {"root": {"id": "root", "parent": None, "children": [], "message": None}}
    for number, (parent, *fragments) in enumerate(messages, 1):
        listed = [
            {"type": each[0], "content": each[1]} if type(each) is tuple else each for each in fragments
        ]
        time = f"2026-03-01T09:{number:02}:00.000000+08:00"
        message = {"files": [], "model": "deepseek-chat", "inserted_at": time, "fragments": listed}
        above = str(parent or "root")
        mapping[str(number)] = {"id": str(number), "parent": above, "children": [], "message": message}
        mapping[above]["children"].append(str(number))
    time = "2026-03-01T09:00:00.000000+08:00"
    return {"id": name, "title": name, "inserted_at": time, "updated_at": time, "mapping": mapping}


def canvas(title, time, *drafts):
    return activity(f"Created Gemini Canvas titled {title}", time) | {
        "subtitles": [{"name": d} for d in drafts]
    }


def ai_studio(*chunks, **more):
    roles = cycle(["user", "model"])
    listed = [{"role": next(roles), "text": each} if isinstance(each, str) else each for each in chunks]
    return {"runSettings": {"model": "models/gemini-2.5-pro"}, "chunkedPrompt": {"chunks": listed}, **more}


def activity(title, time, *answers, chat=None, header="Gemini Apps"):
    record = {"header": header, "title": title, "time": f"2025-05-{time}Z", "products": [header]}
    if answers:
        record["safeHtmlItem"] = [{"html": answer} for answer in answers]
    if chat:
        record["details"] = [{"url": f"https://gemini.google.com/app/{chat}"}]
    return record


def card(title, date, answer="", *, chat=None, header="Gemini Apps", files=""):
    prompt = escape(title).replace("\n", "<br>")
    link = f'<b>Details:</b><br><a href="https://gemini.google.com/app/{chat}">here</a>' if chat else ""
    return (
        '<div class="outer-cell mdl-cell"><div class="mdl-grid">'
        f'<div class="header-cell mdl-cell"><p class="mdl-typography--title">{header}<br></p></div>'
        f'<div class="content-cell mdl-typography--body-1">{prompt}<br>{files}{date}<br>{answer}</div>'
        '<div class="content-cell mdl-typography--text-right"></div>'
        f'<div class="content-cell mdl-typography--caption"><b>Products:</b><br>{header}<br>{link}</div>'
        "</div></div>"
    )


def activity_page(*cards):
    return f"<html><head><style>.outer-cell {{}}</style></head><body>{''.join(cards)}</body></html>".encode()


def encoded(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, encoded(content))
    return packed.getvalue()


def tarred(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(encoded(content))
            archive.addfile(entry, io.BytesIO(encoded(content)))
    return packed.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
