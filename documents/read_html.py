"""A program that prints, as JSON, a web page's title and its text in Markdown with whole addresses.

    python read_html.py UTF8_FILE ADDRESS

`whole` is all that the page shows. `main` leaves out its menus, adverts and the like.
"""

import json
import sys
from pathlib import Path

import html_to_markdown

#: The extractor looks for prose. Where it finds less than this, the page is a list, a table or a note.
LEAST_MAIN_CHARACTERS = 250
#: A longer page would take the extractor seconds, and its menus are a small share of it.
MOST_EXTRACTED_CHARACTERS = 700_000


def main(path: Path, url: str) -> None:
    html = path.read_text("utf-8")
    options = html_to_markdown.ConversionOptions(
        base_url=url,
        skip_images=True,
        compact_tables=True,
        preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
    )
    page = html_to_markdown.convert(html, options)
    whole = _without_front_matter(page.content or "").strip()
    prose = _main_text(html, url) if LEAST_MAIN_CHARACTERS <= len(whole) <= MOST_EXTRACTED_CHARACTERS else ""
    title = page.metadata.document.title or ""
    main = prose if len(prose) >= LEAST_MAIN_CHARACTERS else whole
    json.dump({"title": title, "main": main, "whole": whole}, sys.stdout)


def _without_front_matter(markdown: str) -> str:
    return (
        markdown.partition("\n---\n")[2]
        if markdown.startswith("---\n") and markdown[4:5] != "\n"
        else markdown
    )


def _main_text(html: str, url: str) -> str:
    import trafilatura
    from trafilatura.settings import use_config

    config = use_config()
    # Its own last resort for a short text drops every link and table.
    config["DEFAULT"]["MIN_EXTRACTED_SIZE"] = "0"
    return (
        trafilatura.extract(html, url=url, output_format="markdown", include_links=True, config=config) or ""
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
