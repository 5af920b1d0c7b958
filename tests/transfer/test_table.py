"""Copying an existing site's table."""

import pytest
from sqlalchemy import NullPool, create_engine, text

from tests.route_walk import everything_stored
from tests.visitor import Visitor


@pytest.fixture
def old_site(request, database_url, tmp_path):
    """Runs SQL on another database of the installation's kind, whose URL is `old_site.url`."""
    url = (
        request.getfixturevalue("mariadb").new_database() if database_url else f"sqlite:///{tmp_path}/site.db"
    )

    def run(sql, rows=None):
        with create_engine(url, poolclass=NullPool).begin() as connection:
            connection.execute(text(sql), rows)

    charset = "CHARSET utf8mb4" if database_url else ""
    run(f"CREATE TABLE cms_article (id INT, user_id INT, question TEXT, content TEXT) {charset}")
    run.add = lambda *rows: run(
        "INSERT INTO cms_article VALUES (:id, :user, :question, :answer)",
        [dict(zip(("id", "user", "question", "answer"), row, strict=True)) for row in rows],
    )
    run.url = url
    return run


@pytest.mark.both_databases
def test_each_users_next_message_carries_their_own_last_ten_pairs(app, ada, bo, cli, old_site, stand_in):
    old_site.add(*[(at, 7 + at % 2, f"问 {at}", f"答 {at} 🦊") for at in range(30, 0, -1)])

    result = cli("import-table", old_site.url, "--map", "7=ada", "--map", "8=bo")
    returning = Visitor(app, "ada")
    returning.chat_url = "/"
    returning.ask("Next")

    assert result.exit_code == 0
    pairs = [text for at in range(12, 31, 2) for text in (f"问 {at}", f"答 {at} 🦊")]
    first, *rest = (text for _, text in stand_in.last.messages[:-1])
    assert [first.rpartition("\n")[2], *rest] == pairs
    assert "问 10" in first
    assert "问 11" not in first


def test_a_second_run_adds_only_new_rows_and_late_answers(ada, cli, old_site, stored):
    old_site.add((1, 7, "a", "b"), (2, 7, "c", None))
    cli("import-table", old_site.url, "--map", "7=ada")
    old_site("UPDATE cms_article SET content = 'd' WHERE id = 2")
    old_site.add((3, 7, "a", "b"))

    result = cli("import-table", old_site.url, "--map", "7=ada")

    assert "Messages already here: 1" in result.stdout
    assert stored(every_version=True) == stored() == {"a": [("a", "b"), ("c", "d"), ("a", "b")]}


def test_a_matching_account_number_is_not_taken_for_the_same_person(ada, cli, old_site, stored):
    old_site.add((1, 1, "A stranger's secret", "Noted"))

    result = cli("import-table", old_site.url)

    assert result.exit_code == 1
    assert "--map" in result.stderr
    assert stored() == {}


def test_names_are_options_and_a_dry_run_changes_nothing(ada, cli, old_site, stored, tmp_path):
    old_site('CREATE TABLE "old log" (n INT, who INT, "order" TEXT, reply TEXT)')
    old_site("""INSERT INTO "old log" VALUES (1, 5, 'a', 'b'), (2, 6, 'c', 'd')""")
    old_site("CREATE TABLE people AS SELECT 5 AS id, 'Ada' AS login UNION SELECT 6, '小明'")
    before = (tmp_path / "site.db").read_bytes()
    columns = "--id-column n --user-column who --question-column order --answer-column reply"
    options = ["--table", "old log", *f"{columns} --names-from people id login --create-accounts".split()]

    rehearsal = cli("import-table", old_site.url, *options, "--dry-run")
    assert "to the new account '小明'" in rehearsal.stdout
    assert (stored(), "小明" in cli("user", "list").stdout) == ({}, False)

    assert cli("import-table", old_site.url, *options).exit_code == 0
    assert (stored(), stored("小明")) == ({"a": [("a", "b")]}, {"c": [("c", "d")]})
    assert (tmp_path / "site.db").read_bytes() == before


def test_a_wrong_url_table_or_column_is_named(cli, old_site, tmp_path):
    for arguments, cause in [
        (["site.db"], "not a database URL"),
        (["sqlite:///missing.db"], "unable to open"),
        ([old_site.url, "--table", "nope"], "no such table: nope"),
        ([old_site.url, "--answer-column", "no pe"], "no such column"),
    ]:
        result = cli("import-table", *arguments)
        assert (result.exit_code, cause in result.stderr) == (1, True)
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", "α ≤ 0.05"),
        ("gbk", "绿茶应该用多少度的水来泡？"),
        ("cp1252", "Où est la crème brûlée que j’ai préparée ?"),
        ("utf-16", "绿茶"),
    ],
)
def test_text_stored_as_bytes_is_read_in_its_own_encoding(ada, cli, old_site, stored, encoding, text):
    old_site.add((1, 7, text.encode(encoding), b""))

    cli("import-table", old_site.url, "--map", "7=ada")

    assert list(stored().values()) == [[(text, "")]]


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("logins", "options"),
    [
        (("Team1", "team1"), ["--create-accounts"]),
        (("Ｔｅａｍ 1", "team  1"), ["--create-accounts"]),
        (("Ada", "ADA"), []),
        (("ada", "Zed"), ["--map", "Zed=ada"]),
    ],
)
def test_two_users_who_would_share_an_account_are_refused_before_anything_is_written(
    app, ada, cli, old_site, logins, options, dry_run
):
    old_site.add((1, "Aaron", "a", "b"), (2, logins[0], "c", "d"), (3, logins[1], "e", "f"))
    before = everything_stored(app)

    result = cli("import-table", old_site.url, *options, *dry_run)

    assert result.exit_code == 1
    assert all(word in result.stderr for word in (*logins, "--map"))
    assert everything_stored(app) == before


def test_only_map_gives_an_account_a_second_users_history_even_in_a_later_run(ada, cli, old_site, stored):
    old_site.add((1, "Ada", "a", "b"))
    assert cli("import-table", old_site.url).exit_code == 0
    old_site("DELETE FROM cms_article")
    old_site.add((2, "ada", "c", "d"))

    assert cli("import-table", old_site.url).exit_code == 1
    assert list(stored()) == ["a"]

    old_site.add((1, "Ada", "a", "b"))
    assert cli("import-table", old_site.url, "--map", "Ada=ada", "--map", "ada=ada").exit_code == 0
    assert list(stored()) == ["a", "c"]
