import shutil
import sqlite3
from contextlib import closing
from contextvars import Context

import numpy as np
import pytest
from sqlalchemy import select

import recall
from about_you import cache, editing
from accounts import find_user
from app import close_app
from database import db
from models import Statement, User
from recall.index_files import IndexFiles
from recall.segment import Segment
from tests.accounts.steps import change_all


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


def saved_statements(app, column="id"):
    (file,) = (file for file in files(app) if file.stem == "statements")
    with np.load(file) as arrays:
        return arrays[column].tolist()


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


def test_a_wording_that_was_corrected_again_leaves_the_saved_statements(ada, found):
    ada.ask("I live in Tromsø.")
    found(ada, "live")
    sizes = []
    for text in ("I live in Bodø, above the harbour.", "I live in Oslo."):
        with ada.app.app_context():
            editing.correct(db.session.scalars(select(Statement)).one(), text)
        save(ada.app)
        sizes += saved_statements(ada.app, "size")

    assert sizes[-1] == len("I live in Oslo.")


def test_words_that_a_crash_left_behind_leave_the_disk(ada, saved, start_app):
    old = {file: file.read_bytes() for file in files(ada.app) if file.suffix == ".npz"}
    ada.post(f"{saved}/delete")
    close_app(ada.app)
    for file, data in old.items():
        file.write_bytes(data)

    save(start_app())

    assert (b"heron" in on_disk(ada.app), b"okafor" in on_disk(ada.app)) == (False, True)


@pytest.mark.parametrize("then", [save, close_app])
def test_one_users_failure_does_not_keep_anothers_deleted_words(
    ada, bo, saved, told, found, then, monkeypatch
):
    url = told(bo, "My cat is called Miso")
    told(bo, "My dog is called Rex")
    found(bo, "miso")
    save(ada.app)
    ada.post(f"{saved}/delete")
    bo.post(f"{url}/delete")
    errors, write = [OSError("Input/output error")], IndexFiles.save

    def failing_once(*arguments):
        if errors:
            raise errors.pop()
        write(*arguments)

    monkeypatch.setattr(IndexFiles, "save", failing_once)

    then(ada.app)

    assert files(ada.app)
    assert not any(word in on_disk(ada.app) for word in (b"heron", b"miso"))


def test_a_copy_that_is_replaced_while_it_loads_is_loaded_again(ada, saved, told, found, start_app, indexed):
    read = IndexFiles.read

    def replaced_first(*arguments):
        patch.undo()
        ada.post(f"{saved}/delete")
        save(ada.app)
        return read(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(IndexFiles, "read", lambda *arguments: Context().run(replaced_first, *arguments))
        assert found(ada.on(start_app()), "okafor") == ["You My dentist is Doctor Okafor"]

    assert "My dentist is Doctor Okafor" not in indexed


def test_saving_an_index_that_was_dropped_displaces_none_that_is_in_use(
    ada, bo, saved, told, found, indexed, monkeypatch
):
    told(bo, "My cat is called Miso")
    monkeypatch.setattr("recall.index_cache.MOST_BYTES", 1)
    found(bo, "miso")
    ada.post(f"{saved}/delete")
    with ada.app.app_context():
        recall.save_index(find_user("ada"))
    indexed.clear()

    assert found(bo, "miso")
    assert not indexed
    assert b"heron" not in on_disk(ada.app)


def test_a_copy_that_a_running_import_has_saved_loses_what_is_deleted(ada, told, start_app):
    told(ada, "My dentist is Doctor Okafor")
    chat = told(ada, "My boat is called Heron")
    with start_app().app_context():
        recall.save_index(find_user("ada"))
    assert b"heron" in on_disk(ada.app)

    ada.post(f"{chat}/delete")
    save(ada.app)

    assert b"heron" not in on_disk(ada.app)


def test_a_restore_takes_the_copies_with_it(ada, told, found, cli):
    assert cli("backup", "before.zip").exit_code == 0
    told(ada, "My boat is called Heron")
    found(ada, "heron")
    save(ada.app)
    close_app(ada.app)
    assert files(ada.app)

    assert cli("restore", "before.zip", "--replace").exit_code == 0

    assert not files(ada.app)


def test_a_copy_with_newer_statements_than_the_database_is_not_believed(ada, saved, found, start_app):
    change_all(ada.app, User, statements_version=5)
    close_app(ada.app)
    change_all(other := start_app(), User, statements_version=4)

    found(ada.on(other), "heron")

    assert not files(other)


@pytest.mark.parametrize("emptied", [False, True], ids=["", "after the folder was deleted"])
def test_only_one_worker_keeps_the_copy(ada, saved, told, found, start_app, emptied):
    if emptied:
        shutil.rmtree(ada.app.config["SETTINGS"].data_dir / "indexes")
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
