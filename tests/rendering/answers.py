"""Answers to render, and a reader that sees their HTML as a browser would."""

import re
from html import unescape
from html.parser import HTMLParser

from rendering import Frame, Stream, render

ENGLISH = r"""Certainly! Here's how to **solve it**, step by step, with nothing left out along the way.

### 1. The idea

For \( ax^2 + bx + c = 0 \), where $a \ne 0$:

\[
x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}
\]

1.  **Install** the package (it costs $0, not $5):

    ```bash
    pip install sympy

    echo "$HOME" > `pwd`/out
    ```

2.  **Run** it, as https://example.com/docs/a_b explains.
    *   Nested, with `inline | code` and a good deal of plain text after it
    *   [x] Done

| Case | Roots |
| :--- | ----: |
| $D > 0$ | two<br>real |

```python
def roots(a, b, c):
    d = (b * b - 4 * a * c) ** 0.5

    return (-b + d) / (2 * a), (-b - d) / (2 * a)
```

> **Note:** a quote
> of two lines.

---

Let me know if you'd like more!"""

CHINESE = r"""好的！下面是**“三天两夜”**的行程，预算约2000~3000元，适合第一次去的朋友慢慢游览。

## 一、准备

* **证件：**身份证，详见https://example.com/zh，别忘了。
* **公式：**设$v$为速度，则\(t=\frac{s}{v}\)。

$$
f(x)=\begin{cases}
1 & \text{晴天} \\
- 1 & \text{雨天}
\end{cases}
$$

| 项目 | 价格 |
|---|---|
| 门票 | $20 |

祝你旅途愉快！"""

FRAGMENTS = [
    "\n", "\n\n", "\n\n", "\r\n", " ", "    ", "\t", "some plain words here", "中文的句子，很长很长。", "x",
    "12", "# ", "- ", "* ", "1. ", "> ", "- [x] ", "---", "===", "|", "|a|b|\n|-|:-:|\n", "\n```",
    "```html\n", "~~~", "*", "**", "_", "~", "~~", "`", "\\", "[", "]", "(", ")", "![", "](", '"',
    "'", "&", "&#xFDEB;", "&lt;", "$", "$$", "\\(", "\\)", "\\[", "\\]", "{", "}", "^", "\\text{",
    "\\frac", "\\begin{cases}", "\\end{cases}", "<", ">", "<br>", "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>", "<!--", "</code>", '" hx-get="/x" id="y',
    "<p data-hx-post=/x>", "javascript:alert(1)", "https://example.com/a", "<https://a.b>",
    "$\\text{<script>}$", "$\\href{javascript:x}{y}$", "$\\color{red}\\eqref{a}$",
    "$\\style{color:red}{x}$", "\x00", "\ud800", "\ufdeb", "\ufffe", "\uffff",
    "\U0001fffe", "\n$$\n", "\\begin{align*}", "\\end{align*}", "\n```md\n", "\n```\n", "שלום עולם ",
    "7. ", "]: ", "|c|d|e|\n", "$\\ce{A->[<b>]B}$", '](https://a.b "<t>")',
]  # fmt: skip


class Html(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text, self.open = [], "", []
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in ("br", "hr", "input"):
            self.open.append(tag)

    def handle_startendtag(self, tag, attributes):
        self.handle_starttag(tag, attributes)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


class Page:
    """Applies frames as the browser does."""

    def __init__(self, next_frame=None):
        self.next_frame = next_frame or Stream().feed
        self.settled = self.tail = ""
        self.sent = 0

    def feed(self, text_so_far) -> Frame:
        frame = self.next_frame(text_so_far)
        self.sent += len(frame.settled) + len(frame.tail or "") + len(frame.typed)
        self.settled += str(frame.settled)
        if frame.tail is not None:
            self.tail = str(frame.tail)
        elif frame.typed:
            closing = re.search(r"(?:</(?:p|[uo]l|li|blockquote|div|pre|code)>\n?)*\Z", self.tail[-200:])[0]
            typed = frame.typed.replace("&", "&amp;").replace("<", "&lt;")
            self.tail = self.tail.removesuffix(closing) + typed + closing
        return frame

    def follow(self, text, step):
        for end in range(step, len(text) + step, step):
            self.feed(text[:end])
        return self

    @property
    def html(self):
        return self.settled + self.tail


def uncoloured(html):
    return unescape(re.sub(r"</?span[^>]*>", "", str(html)))


def seen(text):
    """What a reader sees, with each formula in ⟦⟧."""
    return Html(re.sub(r"(<math.*?</math>)", r"⟦\1⟧", str(render(text)), flags=re.DOTALL)).text.strip()


def blocks(text):
    return [Html(block).text for block in re.findall(r"<pre>.*?</pre>", render(text), re.DOTALL)]
