from types import SimpleNamespace

import pytest

from local import LocalModels, Unavailable
from tests.accounts.steps import is_signed_in, try_password
from tests.servers import HOST, free_port
from tests.stand_in import Fail
from tests.visitor import PASSWORD, Visitor


@pytest.mark.both_databases
def test_an_account_can_be_added_to_an_empty_installation(cli, start_app):
    added = cli("user", "add", "王小明", "--admin", "--password-stdin", input=f"{PASSWORD}\r\n")

    assert (added.exit_code, added.stdout) == (0, "Added 王小明.\n")
    assert Visitor(start_app(), "王小明").get("/admin").status_code == 200


def test_a_password_is_asked_for_twice_and_not_shown(cli, stranger):
    added = cli("user", "add", "bo", input=f"{PASSWORD}\n{PASSWORD}\n")

    assert PASSWORD not in added.output
    assert try_password(stranger, "bo").status_code == 303


def test_a_refused_command_fails_with_one_line(ada, cli):
    for arguments, password, cause in [
        (["add", "ADA", "--password-stdin"], PASSWORD, "is taken"),
        (["add", "bo", "--password-stdin"], "", "at least 8"),
        (["reset", "nobody"], None, "No account is named 'nobody'"),
        (["disable", "\udcff"], None, "No account is named"),
        (["delete", "ada", "--yes"], None, "only admin"),
    ]:
        result = cli("user", *arguments, input=password)

        assert result.exit_code == 1
        (line,) = result.stderr.splitlines()
        assert cause in line


def test_printed_links_carry_the_public_address_and_work(bo, cli, stranger, monkeypatch):
    monkeypatch.setenv("FORGETMENOT_PUBLIC_URL", "https://chat.example/")

    invitation, reset = (
        cli("user", *arguments).stdout.strip() for arguments in (["invite"], ["reset", "BO"])
    )

    assert invitation.startswith("https://chat.example/invite/")
    assert "Create an account" in stranger.open(invitation).text
    assert stranger.open(reset).html.select_one("[name=username]")["value"] == "bo"


def test_accounts_are_changed_and_deleted_from_the_shell(ada, bo, cli):
    def after(*arguments, input=None):
        cli("user", *arguments, input=input)
        return cli("user", "list").stdout.splitlines()[1:]

    assert after("promote", "bo") == ["bo\tadmin\tactive"]
    assert after("disable", "bo") == ["bo\tadmin\tdisabled"]
    assert not is_signed_in(bo)
    assert after("demote", "bo") == ["bo\tuser\tdisabled"]
    assert after("enable", "bo") == after("delete", "bo", input="n\n") == ["bo\tuser\tactive"]
    assert after("delete", "bo", input="y\n") == []


@pytest.mark.both_databases
def test_check_passes_a_sound_installation_and_says_what_its_model_can_do(cli, stand_in):
    stand_in.default = lambda received: ["Blue."]

    result = cli("check")

    assert result.exit_code == 0
    assert [line.split()[0] for line in result.stdout.splitlines()] == [*["ok"] * 5, "note", *["ok"] * 3]
    assert "tools: it accepts tools, but did not call one" in result.stdout
    assert [request.model for request in stand_in.requests] == ["gemini-flash-latest"] * 4


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("bad_key", "Correct GEMINI_API_KEY"),
        ("model_gone", "Check FORGETMENOT_MODEL"),
        ("daily_quota", "quota"),
    ],
)
def test_check_says_what_to_fix_without_showing_the_key(cli, stand_in, environment, fault, advice):
    stand_in.will(Fail(fault))

    result = cli("check")

    assert result.exit_code == 1
    assert advice in result.stdout
    assert environment["GEMINI_API_KEY"] not in result.output


def test_check_tries_the_first_model_of_an_openai_compatible_server(cli, stand_in, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{stand_in.url}/v1")
    assert "qwen3:8b answered" in cli("check").stdout

    monkeypatch.setenv("OPENAI_BASE_URL", f"http://{HOST}:{free_port()}/v1")
    assert "cannot be reached. Check the network, HTTPS_PROXY and OPENAI_BASE_URL" in cli("check").stdout


@pytest.mark.parametrize(
    ("name", "value"),
    [("FORGETMENOT_HISTORY_PAIRS", "many"), ("DATABASE_URL", "sqlite:///missing/folder/chats.db")],
)
def test_check_names_the_setting_that_is_wrong(cli, monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    result = cli("check")

    assert result.exit_code == 1
    assert name in result.stderr


def test_check_notices_a_full_disk(cli, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _folder: SimpleNamespace(free=1000))

    assert "Not ready: folders." in cli("check").stderr


def test_check_passes_with_notes_on_what_could_be_better(cli, add_user, monkeypatch):
    add_user("bo")
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("SECRET_KEY", "secret")

    result = cli("check")

    notes = [line.partition(":")[0] for line in result.stdout.splitlines() if line.startswith("note")]
    assert (result.exit_code, notes) == (0, ["note  database", "note  signing key", "note  model"])


def test_a_failed_embedding_model_is_reported_by_check_and_to_admins(ada, cli, start_app, monkeypatch):
    def fail(*_arguments, **_options):
        raise Unavailable("The download was refused.", failed=True)

    monkeypatch.setattr(LocalModels, "embed", fail)
    monkeypatch.setenv("FORGETMENOT_EMBEDDINGS", "true")

    assert "The download was refused." in cli("check").stdout
    assert "The download was refused." in ada.on(start_app()).open("/admin").text
