"""Recall and search by meaning, with a scripted embedder and at last with the real one."""

import json
import runpy
import zlib

import numpy as np
import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from playwright.sync_api import expect
from sqlalchemy import func, select, update

import recall
from accounts import find_user
from database import db, writing
from local import EMBEDDING_WIDTH, LocalModels, Unavailable
from migrations import FOLDER
from models import Change, Turn
from recall import change_log
from recall.tables import Embedding
from tests.servers import eventually
from tests.transfer.exports import chatgpt
from tests.visitor import HTMX, Visitor

CAR = "I bought a Subaru"


class Scripted:
    """Makes texts about cars alike, and all others unrelated."""

    def __init__(self):
        self.stored, self.queries, self.requests = [], [], 0
        self.error, self.works_for = None, 0

    def __call__(self, texts, *, urgent, timeout):
        if self.error and len(self.stored) >= self.works_for:
            raise self.error
        self.requests += 1
        (self.queries if urgent else self.stored).extend(texts)
        seeds = [0 if "Subaru" in text or "drive" in text else zlib.crc32(text.encode()) for text in texts]
        rows = np.array([np.random.default_rng(seed).normal(size=EMBEDDING_WIDTH) for seed in seeds], "f4")
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def embedder(monkeypatch):
    monkeypatch.setattr(LocalModels, "embed", scripted := Scripted())
    return scripted


@pytest.fixture
def app(start_app, embedder, monkeypatch):
    """Its background work never comes round, so each test says when to embed."""
    monkeypatch.setattr("recall.extension.POLL_SECONDS", 1000)
    monkeypatch.setattr("recall.embedding_backlog.BATCH", 50)
    monkeypatch.setattr("recall.embedder.PROGRESS_SECONDS", 0)
    return start_app(embeddings=True)


def embed_all(visitor):
    reports = []
    with visitor.app.app_context():
        finished = recall.embed_all(find_user(visitor.name), lambda *report: reports.append(report))
    return finished and reports


def embed_with_another_model(visitor, monkeypatch):
    with monkeypatch.context() as patch:
        for module in ("embedding_backlog", "tables"):
            patch.setattr(f"recall.{module}.EMBEDDING_MODEL", "another model")
        assert embed_all(visitor)


def stored_turns(app):
    with app.app_context():
        return db.session.scalar(select(func.count()).select_from(Embedding))


@pytest.mark.both_databases
def test_vectors_reach_a_warm_index_and_a_cold_one(ada, told, recalled, start_app):
    told(ada, CAR)
    told(ada, ("Explain photosynthesis", "Light."))
    assert recalled(ada, "What do I drive?") == ""

    embed_all(ada)

    for visitor in (ada, ada.on(start_app(embeddings=True))):
        block = recalled(visitor, "What do I drive?")
        assert (CAR in block, "photosynthesis" in block) == (True, False)


def test_meaning_alone_finds_a_passage_in_a_history_too_long_to_score_whole(ada, told, recalled):
    told(ada, CAR)
    told(ada, *((f"Note {n}", f"Reply {n}") for n in range(600)))
    embed_all(ada)

    assert CAR in recalled(ada, "What do I drive?")


@pytest.mark.both_databases
def test_a_server_finishes_what_an_import_left(app, ada, told, embedder, start_app, monkeypatch):
    told(ada, *((f"Note {n}", "") for n in range(120)))
    embedder.error, embedder.works_for = Unavailable("It stopped.", failed=True), 50
    assert not embed_all(ada)
    assert stored_turns(app) == 50

    embedder.error = None
    monkeypatch.setattr("recall.extension.POLL_SECONDS", 0.02)
    for _worker in range(2):
        start_app(embeddings=True)

    eventually(lambda: stored_turns(app) == 120)
    assert sorted(embedder.stored) == sorted(f"Note {n}" for n in range(120))


@pytest.fixture
def import_chat(cli, ada, tmp_path, monkeypatch):
    def run(*texts):
        monkeypatch.setenv("FORGETMENOT_EMBEDDINGS", "true")
        (file := tmp_path / "export.json").write_text(json.dumps([chatgpt("Imported", *texts)]))
        return cli("import", str(file), "--user", ada.name)

    return run


def test_the_import_command_embeds_statements_first_and_then_the_rest(ada, embedder, import_chat):
    assert import_chat("Explain tides", "The moon.", "I am vegan.", "Your Subaru is too.").exit_code == 0

    assert embedder.stored == ["I am vegan.", "Explain tides", "The moon.", "Your Subaru is too."]
    assert similar(ada, "drive") == ["AI Your Subaru is too."]


def test_an_import_without_the_model_says_so_and_can_be_searched(ada, found, embedder, import_chat):
    embedder.error = Unavailable("The download was refused.", failed=True)

    result = import_chat("I am vegan.", "Noted.")

    assert (result.exit_code, "recall goes by keywords" in result.stderr) == (0, True)
    assert found(ada, "vegan") == ["You I am vegan."]
    assert "I am vegan." in ada.open("/memory").text


def test_progress_is_counted_in_turns(ada, told):
    told(ada, *(f"Note {n}" for n in range(70)))

    assert embed_all(ada) == [(0, 70), (50, 70), (70, 70)]


def test_nothing_is_embedded_twice_or_for_no_use(ada, told, recalled, embedder):
    chat = told(ada, CAR)
    embed_all(ada)
    ada.post(f"{chat}/settings", data={"title": "Cars"})
    ada.new_chat(private=True)
    ada.ask("A secret")
    recalled(ada, "Thanks!")
    ada.new_chat()
    ada.ask("What do I drive?")

    embed_all(ada)

    assert embedder.stored == [CAR, "Noted.", "Noted."]
    assert [query for query in embedder.queries if query] == ["What do I drive?"]


def test_a_question_that_is_a_statement_is_embedded_once(ada, embedder):
    ada.ask(said := "I am vegan and I own a Subaru.")

    embed_all(ada)

    assert [*embedder.queries, *embedder.stored].count(said) == 1
    assert similar(ada, "drive") == [f"You {said}"]


@pytest.mark.both_databases
def test_users_with_little_waiting_share_a_request_and_get_their_own_vectors(app, ada, bo, told, embedder):
    told(ada, CAR)
    told(bo, "Explain photosynthesis", "Bo has a Subaru")

    with app.app_context():
        app.extensions["recall"].embedder.embed_backlogs()

    assert embedder.requests == 1
    assert sorted(embedder.stored) == ["Bo has a Subaru", "Explain photosynthesis", CAR, "Noted."]
    assert (similar(ada, "drive"), similar(bo, "drive")) == ([f"You {CAR}"], ["You Bo has a Subaru"])


def test_one_users_import_delays_nobody_elses_turns(app, ada, bo, told, embedder):
    told(ada, *((f"Note {n}", "") for n in range(120)))
    told(bo, (CAR, ""))

    with app.app_context():
        app.extensions["recall"].embedder.embed_backlogs()

    assert (embedder.stored.index(CAR), stored_turns(app)) == (50, 121)


def test_vectors_survive_the_bin_but_not_deletion(app, ada, told, recalled):
    chat = told(ada, CAR)
    embed_all(ada)
    ada.post(f"{chat}/delete")
    assert recalled(ada, "What do I drive?") == ""
    ada.post(f"{chat}/restore")
    assert CAR in recalled(ada, "What do I drive?")

    ada.post(f"{chat}/delete")
    ada.post(f"{chat}/erase")

    assert stored_turns(app) == 0


def test_another_models_vectors_are_replaced_and_never_used(app, ada, told, recalled, monkeypatch):
    told(ada, CAR)
    embed_with_another_model(ada, monkeypatch)
    assert recalled(ada, "What do I drive?") == ""

    embed_all(ada)

    assert CAR in recalled(ada, "What do I drive?")
    assert stored_turns(app) == 1


def prune(app):
    """Returns the numbers of the changes that are left."""
    with app.app_context():
        change_log.prune()
        return db.session.scalars(select(Change.number).order_by(Change.number)).all()


@pytest.fixture
def short_log(monkeypatch):
    monkeypatch.setattr(change_log, "KEPT", 2)


@pytest.mark.both_databases
def test_an_index_and_a_backlog_behind_the_pruned_log_come_out_right(
    app, ada, told, found, recalled, embedder, short_log
):
    binned = told(ada, "A heron")
    embed_all(ada)
    assert found(ada, "heron")
    ada.post(f"{binned}/delete")
    told(ada, CAR)
    for number in range(6):
        told(ada, (f"Note {number}", ""))

    assert prune(app) == [7, 8, 9]
    embed_all(ada)

    assert sorted(embedder.stored) == sorted(
        ["A heron", CAR, *["Noted."] * 2, *(f"Note {n}" for n in range(6))]
    )
    assert CAR in recalled(ada, "What do I drive?")
    with app.app_context(), app.extensions["recall"].indexes.open(1) as index:
        assert 1 not in index.column("turn")


@pytest.mark.both_databases
def test_embedding_that_begins_after_pruning_misses_nothing_though_pruning_goes_on(
    app, ada, told, embedder, short_log
):
    told(ada, *((f"Note {n}", "") for n in range(120)))
    for number in range(120, 124):
        told(ada, (f"Note {number}", ""))
    prune(app)
    embedder.error, embedder.works_for = Unavailable("It stopped.", failed=True), 50
    assert not embed_all(ada)
    with app.app_context(), writing():
        first = db.session.get(Turn, 1)
        first.answer = "A late answer"
        first.chat.record_change([1])
    for number in range(124, 130):
        told(ada, (f"Note {number}", ""))
    prune(app)

    embedder.error = None
    embed_all(ada)

    assert sorted(embedder.stored) == sorted(["A late answer", *(f"Note {n}" for n in range(130))])


def test_a_running_server_prunes_the_log(app, ada, told, start_app, short_log, monkeypatch):
    for number in range(9):
        told(ada, f"Note {number}")
    monkeypatch.setattr("recall.extension.POLL_SECONDS", 0.02)

    start_app()

    with app.app_context():
        eventually(lambda: change_log.last_pruned(1) == 6 or db.session.rollback())


def test_going_back_to_an_earlier_model_embeds_again(app, ada, told, recalled, short_log, monkeypatch):
    for text in (CAR, "One", "Two", "Three"):
        told(ada, text)
    embed_all(ada)
    assert prune(app) == [3, 4]
    embed_with_another_model(ada, monkeypatch)
    assert recalled(ada, "What do I drive?") == ""

    embed_all(ada)

    assert CAR in recalled(ada, "What do I drive?")


@pytest.mark.both_databases
def test_vectors_from_before_models_were_checked_are_made_again(
    app, ada, told, recalled, embedder, cli, monkeypatch
):
    told(ada, CAR)
    binned = told(ada, "A heron")
    with monkeypatch.context() as damaged:
        damaged.setattr(LocalModels, "embed", lambda _, texts, **how: -embedder(texts, **how))
        embed_all(ada)
    ada.post(f"{binned}/delete")
    with app.app_context(), writing():
        db.session.execute(update(Embedding).values(verified=False))
        with Operations.context(MigrationContext.configure(db.session.connection())):
            runpy.run_path(next(FOLDER.glob("versions/*_verified_vectors.py")))["upgrade"]()
    monkeypatch.setenv("FORGETMENOT_EMBEDDINGS", "true")
    assert recalled(ada, "What do I drive?") == ""
    assert "will embed 2 older turns again" in cli("check").stdout

    embed_all(ada)

    assert CAR in recalled(ada, "What do I drive?")
    assert "ok    recall" in cli("check").stdout


@pytest.mark.parametrize("failed", [False, True])
def test_without_the_model_recall_goes_by_keywords_and_a_failure_is_shown(
    ada, told, recalled, embedder, failed
):
    told(ada, CAR)
    embed_all(ada)
    embedder.error = Unavailable("The download was refused.", failed=failed)

    assert CAR in recalled(ada, "What have I bought?")
    assert ("The download was refused." in ada.open("/admin").text) is failed


def similar(visitor, text):
    return [span.text for span in visitor.open(f"/search?q={text}").html.select(".similar .hit span")]


@pytest.mark.both_databases
def test_search_lists_matches_by_meaning_below_the_literal_ones_without_repeating_them(ada, told, found):
    told(ada, CAR, "I drive to work", "Explain photosynthesis")
    embed_all(ada)

    assert found(ada, "drive") == ["You I drive to work", f"You {CAR}"]
    assert similar(ada, "drive") == [f"You {CAR}"]
    assert not ada.open("/search?q=tides").html.select(".similar")


def test_literal_results_do_not_wait_for_the_model_as_one_types(ada, told, embedder):
    told(ada, CAR)
    embed_all(ada)

    typed = ada.get("/search?q=drive", headers=HTMX)

    assert "drive" not in embedder.queries
    assert 'hx-get="/search/similar?q=drive"' in typed.text
    assert CAR in ada.get("/search/similar?q=drive", headers=HTMX).text
    assert ada.get(f"/search/similar?q={'a' * 501}").status_code == 422


def test_matches_by_meaning_follow_in_the_browser(ada, told, site, open_page):
    told(ada, CAR, title="New car")
    embed_all(ada)
    page = open_page(site)
    page.goto("/search")

    page.locator("[name=q]").press_sequentially("drive")

    expect(page.locator(".similar .hit")).to_contain_text(CAR)
    expect(page.locator(".empty")).to_be_hidden()


@pytest.mark.parametrize("action", ["{chat}/delete", "{turn}/forget", "{turn}/delete"])
def test_matches_by_meaning_keep_to_the_rules_of_privacy(ada, bo, told, action):
    told(bo, "Bo has a Subaru")
    ada.new_chat(private=True)
    ada.ask("A private Subaru")
    ada.new_chat()
    places = {"turn": ada.ask(CAR).url, "chat": ada.chat_url}
    embed_all(ada)
    embed_all(bo)
    assert similar(ada, "drive") == [f"You {CAR}"]

    ada.post(action.format(**places))

    assert similar(ada, "drive") == []


@pytest.mark.models
def test_the_real_model_searches_by_meaning_and_finds_nothing_for_nonsense(
    start_app, add_user, told, monkeypatch
):
    monkeypatch.setattr("recall.embedder.QUERY_SECONDS", 60)
    ada = Visitor(start_app(embeddings=True), add_user("ada"))
    told(ada, "I am allergic to shellfish", "g(z)=1/1+e−z^1, if z is large", ("hello", "OK."))
    assert embed_all(ada)

    assert similar(ada, "seafood allergy") == similar(ada, "海鲜过敏") == ["You I am allergic to shellfish"]
    assert [text for text in ("zq", "zxcvb mnbv", "啊啊啊啊", "龘靐齉", "the") if similar(ada, text)] == []


@pytest.mark.models
def test_the_real_model_finds_other_words_and_the_other_language(start_app, add_user, told, recalled):
    ada = Visitor(start_app(embeddings=True), add_user("ada"))
    for fact in ("I have been learning the cello since January", "我家的猫叫豆沙", "How do I sort a list?"):
        told(ada, fact)
    assert embed_all(ada)
    ada.app.extensions["local"].embed(["Wait for the model."], urgent=True, timeout=60)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("recall.embedder.QUERY_SECONDS", 60)
        assert "cello" in recalled(ada, "Which musical instrument do I play?")
        assert "豆沙" in recalled(ada, "What is my cat called?")
        assert recalled(ada, "Why did the Roman Empire fall?") == ""


def test_an_index_that_fails_to_catch_up_costs_only_the_quotes(ada, stand_in, monkeypatch):
    ada.ask("I have a severe shellfish allergy.")
    assert embed_all(ada)
    ada.new_chat()
    ada.ask("Which car should I drive?")
    monkeypatch.setattr("recall.index_cache.UserIndex.catch_up", lambda _: 1 / 0)

    ada.new_chat()
    ada.ask("What shall I eat in New Orleans?")

    assert "shellfish" in stand_in.last.system
