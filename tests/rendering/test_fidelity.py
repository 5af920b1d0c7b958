"""What a model wrote is what its reader sees."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rendering import render
from tests.rendering.answers import FRAGMENTS, Html, Page, blocks, seen, uncoloured

LITERALS = [
    "3*4*5", "a*b*c", "(a+b)*(c+d)*e", "长*宽*高", "2**10 and 2**20", "x**2+y**2",
    "(a)**2 + (b)**2", "α**2+β**2",
    "*.py and *.js", "*.py,*.js", '"*.py" or "*.js"', "src/**/*.ts, lib/**/*.js", '"**/a", "**/b"', ".*foo.*",
    "/*note*/", "f(*args, **kwargs)", "COUNT(*) and SUM(*)", "138****5678 or 139****1234", "f**k, sh**t",
    "__init__.py", "__main__", 'if __name__ == "__main__"', "obj.__dict__", "__FILE__", "_config_.yml",
    "snake_case_name", "pkg/_a/b_/c", "^_^ and ^_^", "（___）和（___）", r"¯\_(ツ)_/¯",
    r"C:\Users\me\.ssh", r"\\server\share", r"\\nas\c$", r"C:\*.txt", r"D:\_old\#1\[a]",
    r".\_build", "C:\\temp\\",
    r"%APPDATA%\.config", r"^\d+\.\d+$", r"a\.b", r"grep a\|b", r"a \\ b", r"say \"hi\"",
    "&copy;", "&lt;b&gt;", "&#35;", "&amp;amp;", "handlers[0](event)", "[notes](./notes.md)", "[1]: source",
    "order #",
    "[1]: https://example.com/a", r"\ce{2KClO3 ->[MnO2][\Delta] 2KCl}",
    r"\ce{CuSO4*5H2O}", r"\pu{-92 kJ/mol}",
]  # fmt: skip
WORDS = ["plain", "words", "中文", "שלום", "42"]
INLINE_MARKUP = ["{}", "{}", "**an {} b**", "*an {} b*", "_an {} b_", "~~an {} b~~", "`an {} b`"]
BLOCK_MARKUP = ["{}", "## {}", "- {}", "1. {}", "> {}", "- > {}", "```\n{}\n```"]

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def cells(text):
    return [Html(cell).text for cell in re.findall(r"<t[dh][ >].*", render(text))]


@pytest.mark.parametrize("literal", LITERALS)
def test_punctuation_that_is_not_markup_is_shown_as_typed(literal):
    assert seen(literal) == literal
    assert seen(f"Use {literal}\nor {literal} here") == f"Use {literal}\nor {literal} here"


@seeded
@given(
    st.lists(
        st.tuples(
            st.sampled_from(BLOCK_MARKUP),
            st.lists(
                st.tuples(st.sampled_from(INLINE_MARKUP), st.sampled_from(LITERALS + WORDS)), min_size=1
            ),
        ),
        min_size=1,
        max_size=4,
    ),
    st.integers(1, 20),
)
def test_nothing_vanishes_from_an_answer_but_its_markup(written, step):
    sources, expected = [], []
    for block, spans in written:
        # Inside italics, the mark that made them has two readings.
        spans = [
            ("{}" if markup[:3] in ("*an", "_an") and markup[0] in text else markup, text)
            for markup, text in spans
        ]
        line = "So " + " then ".join(markup.format(text) for markup, text in spans)
        bare = "So " + " then ".join(markup.strip("*_~`").format(text) for markup, text in spans)
        sources.append(block.format(line))
        expected += (line if block.startswith("```") else bare).split()
    answer = "\n\n".join(sources)

    assert seen(answer).split() == expected
    assert uncoloured(Page().follow(answer, step).html) == uncoloured(render(answer))


@seeded
@given(st.lists(st.sampled_from([piece for piece in FRAGMENTS if not re.search(r"[$\\\d]|<br>", piece)])))
def test_no_word_vanishes_however_the_markup_is_jumbled(pieces):
    answer = "".join(
        f"{piece}{'' if '/' in piece else f'wörd{n}ö' * (n % 2)}" for n, piece in enumerate(pieces)
    )
    html = Html(render(answer))
    labels = " ".join(attributes.get("data-language", "") for attributes in html.all("div"))
    assert [word for word in re.findall(r"wörd\d+ö", answer) if word not in html.text + labels] == []


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**a** *b* ***c*** _d_ __e f__", "<b>a</b> <i>b</i> <i><b>c</b></i> <i>d</i> <b>e f</b>"),
        ("**a *b*** and ***c** d*", "<b>a <i>b</i></b> and <i><b>c</b> d</i>"),
        ("**S**ingle, the *n*th", "<b>S</b>ingle, the <i>n</i>th"),
        ("**3*4*5 = 60** and **2**10**", "<b>3*4*5 = 60</b> and <b>2**10</b>"),
        ("**__init__.py**, **.env**, **/etc**", "<b>__init__.py</b>, <b>.env</b>, <b>/etc</b>"),
        ("**Note:**\n**yes**/**no** (*maybe*)", "<b>Note:</b><br />\n<b>yes</b>/<b>no</b> (<i>maybe</i>)"),
        ("用Python**很**快，共**3**个，*注意*这点", "用Python<b>很</b>快，共<b>3</b>个，<i>注意</i>这点"),
        ("**`a*b`** and *two\nlines*", "<b><code>a*b</code></b> and <i>two<br />\nlines</i>"),
        ("**C:\\temp\\**", "<b>C:\\temp\\</b>"),
        (r"\*a\* my\_name \# \`b\` `\n`", r"*a* my_name # `b` <code>\n</code>"),
        (r"1\. a", "1. a"),
    ],
)
def test_emphasis_and_escapes_still_work(text, html):
    assert render(text) == f"<p>{html.replace('b>', 'strong>').replace('i>', 'em>')}</p>\n"


def test_a_cell_too_many_joins_the_last_one():
    assert cells("| a | b |\n|-|-|\n| 1 | 2 | 3 | 4 |\n5 | 6 | 7\n| 8 \\| 9 | 0 ||") == [
        *("a", "b", "1", "2 | 3 | 4", "5", "6 | 7", "8 | 9", "0")
    ]
    assert cells("> | a |\n> |-|\n> | 中 | 文 |") == ["a", "中 | 文"]


@pytest.mark.parametrize(
    "above", ["- Prices:", "1. Prices:", "1. a\n   * Prices:", "- a\n\n  Prices:", "> Prices:"]
)
@pytest.mark.parametrize("indent", ["", "  ", " " * 9])
def test_a_table_straight_under_a_list_item_is_a_table(above, indent):
    text = f"{above}\n{indent}| a | b |\n{indent}|---|---|\n{indent}| 1 | 2 | 3 |\n- Next | item"
    assert cells(text) == ["a", "b", "1", "2 | 3"]
    assert seen(text).endswith("Next | item")


def test_a_table_in_code_is_left_alone():
    source = "- Prices:\n| a |\n|---|\n| 1 | 2 |"
    assert blocks(f"```\n{source}\n```") == [source]


def test_a_list_keeps_the_numbers_it_was_typed_with():
    assert Html(render("3. a\n2. b\n   1. c\n   1. d\n3. e\n2019. f")).all("li") == [
        *({}, {"value": "2"}, {}, {}, {}, {"value": "2019"})
    ]


def test_a_link_keeps_its_title_and_a_fence_all_of_its_label():
    assert Html(render('[a](https://a.b "<c>")')).all("a")[0]["title"] == "<c>"
    assert seen("Look![a](https://a.b)") == "Look!a"
    assert Html(render('```py title="a.py"\nif a\n```')).all("div")[0]["data-language"] == 'py title="a.py"'


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("markdown", "# Setup\n\n```bash\npip install a\n```\n\nDone."),
        ("md", "```bash\na\n```\n```py\nb\n```"),
        ("markdown", "Run:\n```\nmake\n```\nDone."),
        ("markdown", "1. Run\n   ```bash\n   make\n   ```"),
        ("", "Run\n```bash\nmake\n```"),
        ("python", 'prompt = """\n```json\n{}\n```\n"""'),
    ],
)
def test_a_fence_inside_a_fence_makes_one_block_and_then_prose(language, source):
    answer = f"```{language}\n{source}\n```\n\nHope that **helps**.\n\n```sh\nls\n```"
    assert blocks(answer) == [source, "ls"]
    assert "<p>Hope that <strong>helps</strong>.</p>" in render(answer)
    assert uncoloured(Page().follow(answer, 1).html) == uncoloured(render(answer))


def test_a_block_that_starts_over_in_the_same_language_ends_at_the_next_fence():
    assert blocks("```py\na\n```py\nb\n```\n\nProse") == ["a\n```py\nb"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("So\n\\begin{align*}\na &= b \\\\\nc &= d\n\\end{align*}\nholds", "So⟦a=bc=d⟧holds"),
        ("\\begin{equation}\n\\begin{cases}a\\\\\n\nb\\end{cases}\n\\end{equation}", "⟦{ab⟧"),
        ("$$\na = b\n\n+ c\n$$\n\nThen", "⟦a=b+c⟧\nThen"),
        ("\\[\na\n\n\n- b\n\\]", "⟦a−b⟧"),
        ("1. So\n   $$\n   a\n\n   b\n   $$", "So⟦ab⟧"),
        ("> $$\n> a\n>\n> b\n> $$", "⟦ab⟧"),
        ("So $$a\n\n= b$$", "So ⟦a=b⟧"),
        ("$$\n速度 = a\n\n- b\n$$", "⟦速度=a−b⟧"),
        ("Price: $$\n\nStars: 4\n\nPrice: $$", "Price: $$\nStars: 4\nPrice: $$"),
        ("$$\n\nThat is the price.\n\n$$", "$$\nThat is the price.\n$$"),
        ("\\begin{align}\na \\nosuch \\\\\n\nb\n\\end{align}", None),
        ("\\begin{tabular}{ll}\na & b \\\\\n\\end{tabular}", None),
        (r"$\ce{2KClO3 ->[MnO2][\Delta] 2KCl + 3O2 ^}$", "⟦2KClO3→ΔMnO22KCl+3O2↑⟧"),
        (r"$\ce{CuSO4*5H2O}$", "⟦CuSO4⋅5H2O⟧"),
        (r"$\ce{N2(g) <=>[高温] 1/2 CH2=CH2}$", "⟦N2(g)⇌高温12CH2=CH2⟧"),
        (r"$\pu{-92 kJ/mol}$ $\pu{1.2e3 J K-1}$", "⟦−92kJ/mol⟧ ⟦1.2×103JK−1⟧"),
        (r"$\ce{Ca2+}$ $\ce{A <=>> B}$ $\ce{Fe0.95O}$ $\pu{1,5 m}$", None),
    ],
)
def test_a_formula_is_typeset_or_else_shown_exactly_as_typed(text, expected):
    assert re.sub("[\u2009\u200a\u2063]", "", seen(text)) == (expected or text)
    assert Page().follow(text, 1).html == render(text)


@pytest.mark.parametrize(
    ("chemistry", "latex"),
    [
        ("CuSO4*5H2O", r"\mathrm{CuSO}_4{\cdot}5\mathrm{H}_2\mathrm{O}"),
        ("SO4^2- + NH4+", r"\mathrm{SO}_4^{2-} + \mathrm{NH}_4^{+}"),
        ("^{14}_{6}C", r"{}^{14}_{6}\mathrm{C}"),
        (r"A ->[MnO2][\Delta] B", r"\mathrm{A}\xrightarrow[\Delta]{\mathrm{MnO}_2}\mathrm{B}"),
    ],
)
def test_chemistry_puts_counts_below_and_charges_above(chemistry, latex):
    assert "<math" in render(f"${latex}$")
    typeset, expected = (
        re.sub(r"</?mrow>|<math.*?>", "", render(f"${f}$")) for f in (rf"\ce{{{chemistry}}}", latex)
    )
    assert typeset == expected


def test_a_formula_with_a_blank_line_keeps_its_layout_in_code():
    assert blocks("- ```tex\n  $$\n  a\n\n  b\n  $$\n  ```") == ["$$\na\n\nb\n$$"]


@pytest.mark.parametrize(
    ("text", "directions"),
    [
        ("אני אוהב Python מאוד\n\nPlain English", [("p", "rtl"), ("p", None)]),
        ("# Python هي لغة برمجة", [("h1", "rtl")]),
        ("שלום means hello in Hebrew", [("p", None)]),
        ("הרץ `git commit --amend now` https://example.com/a/b/c", [("p", "rtl")]),
        ("- אחת שתיים\n- two\n- 3", [("ul", "rtl"), ("li", "rtl"), ("li", "ltr"), ("li", "rtl")]),
        ("| Word in English | מילה |\n|-|-|", [("div", None), ("th", None), ("th", "rtl")]),
        ("> مرحبا\n> ```\n> print(a, b, c)\n> ```", [("blockquote", "rtl"), ("p", "rtl"), ("div", None)]),
    ],
)
def test_each_block_takes_the_direction_of_most_of_its_words(text, directions):
    elements = Html(render(text)).elements
    blocks = [
        (tag, found.get("dir")) for tag, found in elements if re.fullmatch(r"p|h1|ul|li|th|div|bl.*", tag)
    ]
    assert blocks == directions
    assert Page().follow(text + "\n\nEnd", 1).html == render(text + "\n\nEnd")
