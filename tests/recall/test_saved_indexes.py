import sqlite3
from contextlib import closing

import numpy as np
import pytest

from about_you import cache
from app import close_app
from recall.segment import Segment


@pytest.fixture(autouse=True)
def _every_index_is_large(monkeypatch):
    monkeypatch.setattr("recall.index_saver.LEAST_BYTES", 1)
    monkeypatch.setattr("recall.index_saver.LEAST_FREE_BYTES", 0)


@pytest.fixture
def saved(ada, told, found):
    """The address of a chat that is in a saved index, beside another."""
    told(ada, "My dentist is Doctor Okafor", title="Teeth")
    url = told(ada, "My boat is called Heron", title="Boats")
    found(ada, "heron")
    save(ada.app)
    return url


@pytest.fixture
def indexed(monkeypatch):
    """The texts that are indexed from now on."""
    texts, build = [], Segment.of

    def recording(batch, numbers):
        texts.extend(passage.text for _entry, passage in batch)
        return build(batch, numbers)

    monkeypatch.setattr(Segment, "of", recording)
    return texts


def save(app):
    with app.app_context():
        app.extensions["recall"].saver.save_all()


def files(app):
    return sorted((app.config["SETTINGS"].data_dir / "indexes").glob("*/*"))


def saved_statements(app):
    (file,) = (file for file in files(app) if file.stem == "statements")
    with np.load(file) as arrays:
        return arrays["id"].tolist()


def on_disk(app):
    return b"".join(file.read_bytes() for file in files(app))


@pytest.mark.both_databases
def test_another_worker_indexes_only_what_came_after_the_copy(ada, saved, told, recalled, start_app, indexed):
    told(ada, "My cat is called Miso", title="Cats")
    elsewhere = ada.on(start_app())

    assert "Heron" in recalled(elsewhere, "What is my boat called?")
    assert "Miso" in recalled(elsewhere, "What is my cat called?")
    assert not {"My boat is called Heron", "My dentist is Doctor Okafor", "Teeth"} & set(indexed)


def test_a_loaded_copy_keeps_a_separate_project_apart(ada, saved, recalled, start_app):
    ada.move_chat(saved, ada.new_project(separate="1"))
    save(ada.app)

    assert "Heron" not in recalled(ada.on(start_app()), "What is my boat called?")


@pytest.mark.parametrize("when", ["while it runs", "as it stops", "after it has stopped"])
def test_deleted_words_leave_the_disk(ada, saved, start_app, when):
    assert b"heron" in on_disk(ada.app)
    other = start_app()
    if when == "after it has stopped":
        close_app(ada.app)

    ada.on(other).post(f"{saved}/delete")
    if when == "as it stops":
        close_app(ada.app)
    else:
        save(ada.app if when == "while it runs" else other)

    assert b"heron" not in on_disk(other)
    assert b"okafor" in on_disk(other)


def test_saved_statements_serve_another_worker_and_leave_with_their_chat(
    ada, stand_in, start_app, monkeypatch
):
    monkeypatch.setattr("about_you.selection.FEW", 0)
    stand_in.default = lambda _request: ["Noted."]
    urls = []
    for message in ("I live in Tromsø.", "I have a severe shellfish allergy."):
        urls.append(ada.new_chat())
        ada.ask(message)
    ada.ask("Where do I live?")
    save(ada.app)
    assert len(saved_statements(ada.app)) == 2
    ada.post(f"{urls[0]}/delete")
    ada.post(f"{urls[0]}/erase")
    save(ada.app)
    assert len(saved_statements(ada.app)) == 1
    read, columns_of = [], cache.columns_of
    monkeypatch.setattr(cache, "columns_of", lambda rows: read.extend(rows) or columns_of(rows))

    elsewhere = ada.on(start_app())
    elsewhere.new_chat()
    elsewhere.ask("What should I eat in New Orleans?")

    assert "shellfish" in stand_in.last.system
    assert not any("shellfish" in row.text for row in read)


def test_only_one_worker_keeps_the_copy(ada, saved, told, found, start_app):
    elsewhere, before = ada.on(start_app()), files(ada.app)
    told(ada, "My cat is called Miso")
    found(elsewhere, "miso")

    save(elsewhere.app)

    assert files(ada.app) == before


def test_a_deleted_account_takes_its_copy_with_it(ada, bo, told, found, cli):
    told(bo, "My boat is called Heron")
    found(bo, "heron")
    save(bo.app)
    assert files(bo.app)

    assert cli("user", "delete", "bo", "--yes").exit_code == 0

    assert not files(bo.app)


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        (".json", lambda data: data[:100]),
        (".npz", lambda data: data[:100]),
        (".npz", lambda data: data.replace(b"heron", b"heroX")),
    ],
)
def test_a_damaged_copy_is_not_believed(ada, saved, found, start_app, damage, suffix):
    for file in files(ada.app):
        if file.suffix == suffix:
            file.write_bytes(damage(file.read_bytes()))

    assert found(ada.on(start_app()), "heron") == ["You My boat is called Heron"]


def test_a_copy_from_before_a_restore_is_not_believed(ada, told, found, start_app):
    path = ada.app.config["SETTINGS"].database.database
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        told(ada, "My boat is called Heron")
        found(ada, "heron")
        save(ada.app)
        close_app(ada.app)
        backup.backup(live)
    restored = ada.on(start_app())
    told(restored, "My cat is called Miso")

    assert b"heron" in on_disk(ada.app)
    assert found(restored, "miso") == ["You My cat is called Miso"]


def test_a_nearly_full_disk_keeps_no_copy(ada, saved, told, monkeypatch):
    monkeypatch.setattr("recall.index_saver.LEAST_FREE_BYTES", 2**62)
    told(ada, "My cat is called Miso")

    save(ada.app)

    assert not files(ada.app)
