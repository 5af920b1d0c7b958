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
