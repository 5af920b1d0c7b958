"""The chat page's files, as a browser asks for them."""

import re
from pathlib import Path

ICONS = Path(__file__).parent.parent / "static" / "icons.css"


def test_a_chat_page_names_three_files_which_anyone_may_keep_for_good(ada, app):
    urls = re.findall(r'(?:"stylesheet" href|<script defer src)="(.*?)"', ada.get("/new").text)
    urls.append("/static/app.css?v=1")

    responses = [app.test_client().get(url, headers={"Accept-Encoding": "gzip"}) for url in urls]

    assert [each.mimetype for each in responses[:-1]] == ["text/css", "text/javascript", "text/javascript"]
    for response in responses:
        assert "immutable" in response.headers["Cache-Control"]
        assert (response.content_encoding, list(response.vary)) == ("gzip", ["Accept-Encoding"])
    assert app.test_client().get("/bundles/app.css").status_code == 404


def test_addresses_of_files_follow_the_path_that_the_site_is_under(app):
    for root in "/chat", "":
        page = app.test_client().get("/login", base_url=f"http://localhost{root}").text
        assert f'href="{root}/static/app.css?v=' in page


def test_each_icons_class_points_at_its_place_in_the_picture():
    css = ICONS.read_text()
    drawn = {name: int(x) / 24 for name, x in re.findall(r"id='(\w+)' transform='translate\((\d+)\)", css)}

    assert drawn == {name: int(n) for name, n in re.findall(r"\.i-(\w+).*--icon: (\d+)", css)}
    assert sorted(drawn.values()) == list(range(len(drawn)))
    assert f"viewBox='0 0 {24 * len(drawn)} 24'" in css
