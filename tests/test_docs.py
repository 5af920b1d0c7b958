"""The docs stay in step with the code."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_settings_page_is_current():
    made = subprocess.run([sys.executable, ROOT / "bin/document-settings"], capture_output=True, check=True)

    assert (ROOT / "docs/settings.md").read_bytes() == made.stdout


def test_every_link_to_a_file_leads_somewhere():
    links = [
        page.parent / path for page in PAGES for path in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())
    ]

    assert links
    assert [link for link in links if not link.exists()] == []


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_to_a_heading_leads_to_one():
    links = [
        (page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text())
    ]

    assert links
    assert [(page, anchor) for page, anchor in links if anchor not in anchors_of(page)] == []


def test_every_test_that_the_docs_name_exists():
    named = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", page.read_text())}
    code = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))

    assert named
    assert named - set(re.findall(r"def (test_\w+)", code)) == set()
