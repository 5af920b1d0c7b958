"""The address rule's functions. Nothing here connects to anything."""

import pytest

from web.addresses import as_written_in, is_public, is_usable

PAGE = "https://example.com/a?b=1"


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "Read {}, please",
        "Is it {}?!",
        "(see {})",
        "看看{}。好吗",
        "看看{}这个页面",
        "总结一下：{}，还有https://example.org",
        "（{}）",
        "“{}”",
        "[a page]({})",
        '[a page]({} "its title")',
        "[{0}]({0})",
        "**{}**",
        "`{}`",
        "<{}>",
        "'{}'",
        "|{}|",
        "{}[2].",
        "https://example.com/other,{}",
        "{},https://example.com/other",
    ],
)
def test_an_address_is_found_among_words_and_marks(text):
    assert as_written_in(text.format(PAGE), PAGE) == PAGE


@pytest.mark.parametrize(
    "asked",
    [
        "https://example.com/a?b=1&notes=secret",
        "https://example.com/a?b=12",
        "https://example.com/a?b=",
        "https://example.com/a",
        "https://example.com/A?b=1",
        "https://example.com",
        "https://example.co",
        "https://secret.example.com/a?b=1",
        "https://example.com:444/a?b=1",
        "http://example.com/a?b=1",
    ],
)
def test_no_other_address_is_found_there(asked):
    assert as_written_in(f"Read {PAGE}.", asked, scheme_optional=True) is None


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        (PAGE, "https://EXAMPLE.com/%61?b=1#secret"),
        ("https://example.com", "https://example.com/"),
        ("https://example.com/a#part", "https://example.com/a"),
        ("https://zh.wikipedia.org/wiki/勿忘我（电影）", "https://zh.wikipedia.org/wiki/勿忘我（电影）"),
        ("https://example.com/%E8%8A%B1", "https://example.com/花"),
        ("https://en.wikipedia.org/wiki/Iris_(plant)", "https://en.wikipedia.org/wiki/Iris_(plant)"),
        ("https://web.archive.org/web/2020/" + PAGE, "https://web.archive.org/web/2020/" + PAGE),
        ("http://[2001:db8::1]:81/?a[]=1", "http://[2001:db8::1]:81/?a[]=1"),
    ],
)
def test_the_texts_own_spelling_is_what_comes_back(written, asked):
    assert as_written_in(f"({written}).", asked).partition("#")[0] == written.partition("#")[0]


def test_a_user_may_leave_out_the_scheme():
    assert as_written_in("看看example.com/a?b=1吧", PAGE, scheme_optional=True) == PAGE
    assert as_written_in("看看example.com/a?b=1吧", PAGE) is None
    assert as_written_in("ada@example.com", "https://example.com", scheme_optional=True) is None
    assert as_written_in("a word", "https://word", scheme_optional=True) is None


@pytest.mark.parametrize(
    "url",
    [
        "",
        "example.com",
        "file:///notes.txt",
        "javascript:alert(1)",
        "ftp://example.com",
        "https://",
        "https://ada:secret@example.com",
        "https://example.com:99999",
        "https://example.com:x",
        "https://example.com/a\nb",
        "https://[example",
        "https://example.com/" + "a" * 2000,
    ],
)
def test_only_plain_web_addresses_are_usable(url):
    assert not is_usable(url)


PUBLIC = "93.184.215.14 2606:2800:21f::1 64:ff9b::5db8:d70e ::ffff:93.184.215.14"
PRIVATE = """0.0.0.0 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 198.18.0.1
    192.0.0.8 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fc00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1
    ::10.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1 3fff::1"""


def test_only_global_ip_addresses_are_public():
    assert list(filter(is_public, f"{PUBLIC} {PRIVATE}".split())) == PUBLIC.split()
