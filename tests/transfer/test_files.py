"""However an export is packed it is read, and however it is broken the report says so."""

import gzip
import io
import json
import os
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from database import whole_characters
from tests.servers import eventually
from tests.transfer.exports import activity, activity_page, card, chatgpt, encoded, tarred, zipped
from transfer import archive, json_records, writer
from transfer.json_records import Records
from transfer.schema import TURN_BYTES

TEA, RAIN = chatgpt("Tea", "绿茶?", "Yes."), chatgpt("Rain", "Wet?", "Very.")
SPLIT = {
    "conversations-000.json": [TEA],
    "conversations-001.json": [RAIN],
    "export_manifest.json": {"files": 2},
    "user.json": {"email": "ada@example.com"},
    "chat.html": b'<html><script>var data = "<div class=\\"outer-cell\\">"</script></html>',
    "file-1.dat": b"\x89PNG\x00\xff",
    "uploads/settings.txt": b"{not JSON",
    "__MACOSX/._conversations-000.json": b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X",
}
BOTH = json.dumps([TEA, RAIN], ensure_ascii=False)
PACKINGS = {
    "split": zipped(SPLIT),
    "zipped again": zipped({"Downloads/export.zip": zipped(SPLIT)}),
    "tgz": tarred(SPLIT),
    "tgz in a zip": zipped({"export.tgz": tarred(SPLIT)}),
    "gzip": gzip.compress(BOTH.encode()),
    "wrapped": encoded({"user": {"name": "Ada"}, "conversations": [TEA, RAIN]}),
    "one a line": encoded(TEA) + b"\n" + encoded(RAIN),
    "byte order mark": BOTH.encode("utf-8-sig"),
    "utf-16": BOTH.encode("utf-16"),
    "from PowerShell": (json.dumps([TEA, RAIN], indent=1).replace("\n", "\r\n") + "\r\n").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + BOTH).encode("utf-16-be"),
}
NEWER = {"format": "forgetmenot.chat", "version": 2}
BAD_FILES = {
    "empty": (b"", "is empty"),
    "blank": (b" \n", "is empty"),
    "an empty list": (b"[]", "holds no chats"),
    "another app's JSON": (b'{"data_files": ["https://example.com/a.zip"]}', "not the list of links"),
    "a picture": (b"\x89PNG\r\n\x1a\n\xff\xfe", "holds no chats"),
    "a web page": (b"<html><p>Hello</p></html>", "holds no chats"),
    "a zip of other things": (zipped({"notes.txt": b"Hello"}), "holds no chats"),
    "other activity": (
        encoded([activity("Searched for tea", "01T10:00:00", header="Search")]),
        "Gemini Apps",
    ),
    "a cut zip": (zipped(SPLIT)[:-30], "cut short or damaged"),
    "a cut tgz": (tarred(SPLIT)[:-30], "cut short or damaged"),
    "a cut log": (encoded([activity("Prompted a", "01T10:00:00")] * 3)[:-20], "cut short"),
    "a cut page": (activity_page(*[card("Prompted a", "1.5.2025 10:00")] * 3)[:-200], "cut short"),
    "damaged JSON": (b'[{"mapping": oops}]', "JSON is damaged"),
    "another encoding": (BOTH.encode("gbk"), "not UTF-8"),
    "only damaged chats": (encoded([{"chat_messages": 7}]), "Nothing was imported"),
    "only empty chats": (encoded([chatgpt("Nothing")]), "Nothing was imported"),
    "a damaged chat of ours": (encoded(NEWER | {"version": 1}), "Nothing was imported"),
    "a newer format": (encoded(NEWER), "newer release"),
    "deep nesting": (b"[" * 5_000_000, "nested more than"),
    "deep packing": (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped(SPLIT)})})}), "more than 3"),
    "odd compression": (zipped(SPLIT, zipfile.ZIP_BZIP2), "ordinary zip"),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_an_export_is_recognised_by_content_however_it_is_packed(bring, stored, packing):
    report = bring(PACKINGS[packing], name="download")

    assert stored() == {"Tea": [("绿茶?", "Yes.")], "Rain": [("Wet?", "Very.")]}
    assert (report.new_chats, report.new_turns, report.skipped, report.problems) == (2, 2, {}, [])


def test_the_command_takes_an_unpacked_folder(cli, add_user, tmp_path):
    (tmp_path / "export" / "inner").mkdir(parents=True)
    (tmp_path / "export" / "inner" / "conversations.json").write_bytes(encoded([TEA, RAIN]))

    result = cli("import", "export", "--user", add_user("ada"))

    assert result.exit_code == 0
    assert "Chats imported: 2" in result.stdout


def test_a_bad_file_is_refused_by_its_cause_and_leaves_nothing(bring, stored):
    for kind, (content, cause) in BAD_FILES.items():
        (problem,) = bring(content).problems
        assert cause in problem, kind
    assert stored() == {}


def test_a_file_that_yields_nothing_fails_the_command_and_says_so_on_the_page(ada, cli, tmp_path):
    unreadable = encoded([{"title": "Odd", "mapping": {"1": {"message": {"words": "Hello"}}}}])
    (tmp_path / "odd.json").write_bytes(unreadable)

    result = cli("import", "odd.json", "--user", "ada")
    ada.post("/import", data={"file": (io.BytesIO(unreadable), "odd.json")})

    assert result.exit_code == 1
    assert "odd.json: Nothing was imported" in result.stderr
    alert = eventually(lambda: ada.open("/transfer").html.select_one("#latest-import [role=alert]"))
    assert "odd.json: Nothing was imported" in alert.text


def test_a_cut_export_says_what_was_imported_and_the_whole_one_finishes_it(cli, add_user, tmp_path):
    add_user("ada")
    (tmp_path / "cut.json").write_bytes(encoded([TEA, RAIN])[:-20])
    (tmp_path / "whole.json").write_bytes(encoded([TEA, RAIN]))

    cut, whole = (cli("import", name, "--user", "ada") for name in ("cut.json", "whole.json"))

    assert (cut.exit_code, whole.exit_code) == (1, 0)
    assert "cut.json: It ends too soon" in cut.stderr
    assert "Chats imported: 1." in cut.stderr
    assert "Chats imported: 1\n" in whole.stdout
    assert "Chats already here: 1\n" in whole.stdout


def test_one_bad_chat_or_file_does_not_sink_the_rest(bring, stored):
    chats = [None, chatgpt("Number", "a", [7]), {"mapping": "?", "create_time": 1}, chatgpt("Nothing"), TEA]
    huge = chatgpt("Huge", "x" * (TURN_BYTES + 1))

    report = bring(zipped({"a.json": chats, "b.json": b'[{"title": "cu', "c.json": [huge, RAIN]}))

    assert list(stored()) == ["Tea", "Rain"]
    assert report.skipped == {"damaged": 3, "empty": 1, "too_large": 1}
    assert [problem[:19] for problem in report.problems] == ["b.json: It ends too"]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_names_in_an_archive_choose_no_place_to_write(bring, tmp_path, pack):
    report = bring(pack({"../stray.json": TEA, str(tmp_path / "stray.json"): RAIN}))

    assert report.new_chats == 2
    assert list(tmp_path.parent.rglob("stray.json")) == []


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_past_a_limit_is_refused_before_anything_is_imported(bring, monkeypatch, stored, pack):
    monkeypatch.setattr(archive, "UNPACKED_AT_LEAST", 2**20)
    monkeypatch.setattr(archive, "ARCHIVE_FILES", 50)

    bomb = bring(pack({"a.json": TEA, "b.json": b" " * 2**21}))
    swarm = bring(pack({f"{number}.json": TEA for number in range(51)}))

    assert "unpacks to more than 1 MB" in bomb.problems[0]
    assert "more than 50 files" in swarm.problems[0]
    assert stored() == {}


@pytest.mark.parametrize("limit", ["VALUE_BYTES", "CHAT_BYTES", "RECORD_VALUES"])
def test_a_record_past_a_limit_stops_its_file_but_many_small_ones_do_not(bring, monkeypatch, limit):
    monkeypatch.setattr(archive, "PIECE", 100)
    monkeypatch.setattr(json_records, limit, 1000)
    small = [chatgpt(f"Small {number}", "a", "b") for number in range(100)]

    report = bring([*small, chatgpt("Large", "x" * 2000, *"ab" * 200)])

    assert report.new_chats == 100
    assert "One record in it is over" in report.problems[0]


@pytest.mark.both_databases
def test_an_import_that_fails_midway_leaves_whole_chats_and_the_next_finishes(bring, monkeypatch, stored):
    insert_turns = writer.insert_turns

    def fill_the_disk(user_id, turns, *rest):
        insert_turns(user_id, turns, *rest)
        if any(turn.question == "Wet?" for listed in turns.values() for turn in listed):
            raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(writer, "BATCH_TURNS", 1)
        patch.setattr(writer, "insert_turns", fill_the_disk)
        failed = bring([TEA, RAIN])

    assert (failed.new_chats, list(stored())) == (1, ["Tea"])
    assert "Import the file again" in failed.problems[0]
    assert (bring([TEA, RAIN]).new_chats, list(stored())) == (1, ["Tea", "Rain"])


def test_an_import_stops_at_the_storage_allowance(cli, add_user, monkeypatch, tmp_path):
    monkeypatch.setenv("FORGETMENOT_STORAGE_MB", "3")
    (tmp_path / "big.json").write_bytes(encoded([chatgpt(name, "x " * 600_000) for name in "abc"]))

    result = cli("import", "big.json", "--user", add_user("ada"))

    assert result.exit_code == 1
    assert "no room" in result.stderr
    assert "Chats imported: 2." in result.stderr


TEXT = st.lists(st.sampled_from(["\\", "u", "d83e", "\ud83e", "\udd8a", "🦊", '"', "\n", "长"])).map("".join)
JSON = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(st.just("k"), inner)
)


@settings(derandomize=True, max_examples=150, database=None, deadline=None)
@given(st.lists(JSON, max_size=4), st.integers(1, 30))
def test_streamed_json_is_what_the_standard_parser_reads_wherever_it_is_split(values, size):
    text = json.dumps(values)

    streamed = list(Records(text[at : at + size] for at in range(0, len(text), size)))

    assert streamed == json.loads(whole_characters(json.dumps(json.loads(text), ensure_ascii=False)))


@pytest.mark.both_databases
def test_the_command_takes_a_folder_whose_name_is_not_utf8(cli, ada, tmp_path):
    folder = tmp_path / os.fsdecode("聊天".encode("gbk"))
    folder.mkdir()
    assert "It holds no chats" in cli("import", folder, "--user", "ada").stderr
    assert "It holds no chats" in ada.open("/transfer").text

    (folder / "chats.json").write_bytes(encoded(chatgpt("Tea", "a")))
    assert "Chats imported: 1" in cli("import", folder, "--user", "ada").stdout
