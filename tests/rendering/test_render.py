import re
import subprocess
import sys
from html import escape
from pathlib import Path

import pytest
from pygments.lexer import RegexLexer

from rendering import code, render
from tests.rendering.answers import CHINESE, ENGLISH, Html, blocks, seen


def test_prices_stay_literal_and_only_the_formula_is_maths():
    text = "Tea is $3, cake $4.50, rent $2k-$3k; area $r^2$."
    assert seen(text) == "Tea is $3, cake $4.50, rent $2k-$3k; area ⟦r2⟧."


@pytest.mark.parametrize(
    "text",
    [
        "From $5-$10, or $5/$10, or ($5) and ($)",
        "US$5 and HK$40, 5$ or 6$, 7 $ or 8 $",
        "Earn $5,000 when x=3 and pay 20$ later",
        "价格$5，运费$3，共计$8。原价$100现价80$",
        "Set $HOME/$USER, $PATH:$HOME, $MY_DIR/$FILE, ${A}${B} and $my_a.$my_b",
        "Cheap is $$ and dear is $$ too, or $$, $$ and $$$",
        "3~5天，10~20~30，~/bin and ~5 or ~6",
        "Is List<Order> fine for <your-city>?",
        "<script>alert(1)</script> <!-- note --> <?php ?> a<br>b",
        "<div>\nhello\n</div>",
        "[^1]: 来源",
        "[注意]: 路滑",
        r"Broken $\frac{1}{$ and \(\nosuchcommand{a_b} * c *\)",
    ],
)
def test_text_that_only_looks_like_markup_is_shown_as_typed(text):
    assert seen(text) == text
    assert {tag for tag, _ in Html(render(text)).elements} <= {"p", "br"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"$a$ $$b$$ \(c\) \[d^2\]", "⟦a⟧ ⟦b⟧ ⟦c⟧ ⟦d2⟧"),
        (r"设$x$为\(y\)，则$$z$$。", "设⟦x⟧为⟦y⟧，则⟦z⟧。"),
        (r"the $n$th, H$_2$O, 5 $\mu$m, $ x + y $", "the ⟦n⟧th, H⟦2⟧O, 5 ⟦μ⟧m, ⟦x+y⟧"),
        ("**$10** or **$x$**", "$10 or ⟦x⟧"),
        ("$a*b*c$ and $d_1 < e_1$", "⟦a∗b∗c⟧ and ⟦d1<e1⟧"),
        ("$$\na\n- b\n=\nc\n$$", "⟦a−b=c⟧"),
        ("1. So\n   \\[\n   a\n   + b\n   \\]", "So⟦a+b⟧"),
        ("> $$\n> a\n> + b\n> $$", "⟦a+b⟧"),
        ("$$\na\n> b\n$$", "⟦a>b⟧"),
        ("| $|x|$ |\n|-|", "⟦|x|⟧"),
        (r"See \[1\] and \[ok\], for \$5 or \$6", "See [1] and [ok], for $5 or $6"),
        ("$50% + x$", "⟦50%+x⟧"),
        (r"$$\text{a_b$x$}$$", "⟦a_bx⟧"),
        (r"$$\begin{align}a&=b\label{c}\\[4pt]d&=e\tag{7}\end{align}$$", "⟦a=bd=e(7)⟧"),
        (r"$\ce{2H2 + O2 -> 2H2O}$", "⟦2H2+O2⟶2H2O⟧"),
    ],
)
def test_maths_is_found_wherever_models_write_it(text, expected):
    assert seen(text) == expected


@pytest.mark.parametrize("environment", ["aligned", "align*", "split", "cases", "pmatrix", "smallmatrix"])
def test_an_environment_becomes_a_table(environment):
    html = Html(render(rf"$$\begin{{{environment}}} a & b \\ c & d \\ \end{{{environment}}}$$"))
    assert html.all("math")[0]["display"] == "block"
    assert (len(html.all("mtr")), len(html.all("mtd"))) == (2, 4)


def test_bare_rows_are_aligned_by_class_since_inline_style_is_forbidden():
    cells = Html(render(r"$$a &= b \\ c &= d$$")).all("mtd")
    assert cells == [{"class": "right flush-right"}, {"class": "left flush-left"}] * 2


@pytest.mark.parametrize(
    "source",
    ["cp $SRC $DST", "$a$", r"grep '\[ok\]' \(a\)", "a<br>~b~ **c** &lt;", "https://a.b/_c_ | [d]: e"],
)
def test_code_is_shown_exactly(source):
    assert Html(render(f"run `{source}`")).text == f"run {source}\n"
    assert blocks(f"```bash\n{source}\n```\n\n    {source}\n\n> ~~~\n> {source}") == [source] * 3


def test_brackets_are_maths_in_prose_but_not_in_the_code_before_it():
    assert seen("```\ngrep '\\[ok\\]' log\n```\nthen \\(a+b\\)") == "grep '\\[ok\\]' log\nthen ⟦a+b⟧"


def test_a_formula_of_several_lines_keeps_its_layout_in_code():
    assert blocks("- ```tex\n  $$\n    a\n  > b\n  $$\n  ```") == ["$$\n  a\n> b\n$$"]


def test_a_longer_fence_holds_a_shorter_one():
    assert blocks("````md\n```py\nx\n```\n````") == ["```py\nx\n```"]


def test_a_code_block_has_colours_a_copy_button_and_no_other_text():
    assert render("```py\nif a < 1: b\n```") == (
        '<div class="code" data-language="py"><button type="button" class="copy" data-copy="code"></button>'
        '<pre><code><span class="k">if</span> a &lt; <span class="m">1</span>: b</code></pre></div>\n'
    )


def test_every_listed_language_has_a_lexer():
    for name in [*code.LEXERS.split(), *code.ALIASES]:
        assert code._lexer(code.ALIASES.get(name, name))
    assert set(code.ALIASES.values()) <= set(code.LEXERS.split())


@pytest.mark.parametrize(
    ("language", "source"),
    [("", "if 1"), ("nosuch", "if 1"), ("py", "if 1\n" * 7000 + "a"), ("c", "int" + "\n" * 9000 + "a")],
    ids=["unnamed", "unknown", "huge", "slow"],
)
def test_other_code_stays_plain(language, source):
    assert f"<code>{source}</code>" in render(f"```{language}\n{source}\n```")


def test_code_stays_plain_when_its_lexer_is_too_slow(monkeypatch):
    monkeypatch.setattr(code, "SECONDS_TO_START", -1)
    assert "<code>if slow</code>" in render("```py\nif slow\n```")


def test_code_stays_plain_when_its_lexer_fails(monkeypatch):
    monkeypatch.setattr(RegexLexer, "get_tokens_unprocessed", lambda *_: 1 / 0)
    assert "<code>if broken</code>" in render("```py\nif broken\n```")


def test_bold_works_beside_chinese_punctuation():
    assert render("请带上**“蓝色雨伞”**再出门。**注意：**路滑，**50%**的~~（旧）~~路") == (
        "<p>请带上<strong>“蓝色雨伞”</strong>再出门。<strong>注意：</strong>路滑，"
        "<strong>50%</strong>的<del>（旧）</del>路</p>\n"
    )


def test_a_cell_breaks_its_lines_and_shows_other_html_as_text():
    html = render("| a | b |\n|:-:|--:|\n| oats<br>milk<BR/><b> | `<br> || c` |")
    assert '<td align="center">oats<br />milk<br />&lt;b&gt;</td>' in html
    assert '<td align="right"><code>&lt;br&gt; || c</code></td>' in html


def test_single_newlines_and_task_lists_are_kept():
    html = Html(render("a\nb\n\n- [x] c\n- [ ] d"))
    assert len(html.all("br")) == 1
    assert ["checked" in box for box in html.all("input")] == [True, False]


@pytest.mark.parametrize(
    ("text", "address", "label"),
    [
        ("![cat](https://a.b/c.png)", "https://a.b/c.png", "cat"),
        ("![](https://a.b/c.png)", "https://a.b/c.png", "https://a.b/c.png"),
        ("[![cat](https://a.b/c.png)](https://d.e/~f_g)", "https://d.e/~f_g", "cat"),
        ("[*<https://a.b>*](https://d.e)", "https://d.e", "https://a.b"),
        ("[a][1]\n\n[1]: https://a.b", "https://a.b", None),
        ("<ada@example.com>", "mailto:ada@example.com", "ada@example.com"),
        ("见https://a.b/c?d=1&e=2，然后", "https://a.b/c?d=1&e=2", None),
        ("访问https://a.b获取", "https://a.b", None),
        ("**https://a.b/wiki/中国**。", "https://a.b/wiki/中国", None),
        ("(https://a.b/__init__.py).", "https://a.b/__init__.py", None),
        ("https://a.b/C_(d).", "https://a.b/C_(d)", None),
    ],
)
def test_addresses_and_images_become_links(text, address, label):
    html = render(text)
    assert Html(html).all("a") == [
        {"href": address, "rel": "noopener noreferrer nofollow", "target": "_blank"}
    ]
    assert Html(re.search("<a .*</a>", html)[0]).text == (label or address)
    assert "<img" not in html


@pytest.mark.parametrize(
    "address", ["javascript:a", "JaVa&#x53;cript:a", "data:image/png,a", "/logout", "//a.b"]
)
def test_a_link_to_any_other_address_is_shown_as_typed(address):
    text = f"[a]({address}) ![b]({address})"
    assert render(text) == f"<p>{escape(text)}</p>\n"


@pytest.mark.parametrize(("answer", "formulas"), [(ENGLISH, 4), (CHINESE, 3)], ids=["English", "Chinese"])
def test_a_whole_answer_shows_none_of_its_markup(answer, formulas):
    assert len(Html(render(answer)).all("math")) == formulas
    assert not re.search(r"\*\* ?\w{2}|\\|###|```|---|<br>", Html(render(answer)).text)


def test_eight_thousand_numbered_lines_come_out_whole():
    assert len(Html(render("".join(f"{n}. line\n" for n in range(1, 8001)))).all("li")) == 8000


def test_a_refresh_renders_nothing_again():
    answers = [f"Answer {n}:\n```py\nprint({n})\n```" for n in range(2000)]
    first = [render(answer) for answer in answers]
    assert all(render(answer) is html for answer, html in zip(answers, first, strict=True))


def test_the_cache_lets_go_of_old_answers_past_its_size():
    first = render("An old answer")
    for n in range(120):
        render(f"{n}🙂" + "a" * 19_000)
    assert render("An old answer") is not first


def test_prose_loads_neither_the_highlighter_nor_the_maths_converter():
    script = "import sys, rendering as m; m.render('**Hi**'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert {"pygments", "math_core", "nh3", "comrak"} & set(loaded.split()) == {"comrak"}


@pytest.mark.parametrize(
    ("language", "code", "kinds"),
    [
        ("Mermaid", "pie", ["mermaid"]),
        ("html index.html", "<p>", ["html"]),
        ("svg", "<svg/>", ["svg"]),
        ("xml", '<?xml version="1.0"?>\n<!-- A cat -->\n<svg width="9">', ["svg"]),
        ("", "<svg>", ["svg"]),
        ("xml", "<project><svg>", []),
        ("jsx", "<svg>", []),
    ],
)
def test_only_diagrams_drawings_and_pages_offer_a_preview(language, code, kinds):
    assert re.findall(r'data-preview="(\w+)"', render(f"```{language}\n{code}\n```")) == kinds
