"""Images that come through /v1 reach the model as the chat page's do."""

from io import BytesIO

import pytest
from PIL import ExifTags, Image

from documents import converting
from tests.api.openai_client import Program, assistant, user
from tests.api.test_completions import PNG, data_url, image, refusal
from tests.servers import files_holding


def picture(format, size=(8, 8), **options):
    Image.new("RGB", size, "blue").save(saved := BytesIO(), format, **options)
    return saved.getvalue()


def part(content, **fields):
    return {"type": "image_url", "image_url": {"url": data_url(content), **fields}}


def sizes_sent(stand_in):
    return [Image.open(BytesIO(content)).size for _, content in stand_in.last.files]


def test_an_image_loses_its_metadata_once_and_nothing_reaches_the_disk(app, ada, stand_in, monkeypatch):
    exif, runs, run = Image.Exif(), [], converting.run
    exif[ExifTags.Base.ImageDescription], exif[ExifTags.Base.Orientation] = "Taken in Tromso", 6
    monkeypatch.setattr(converting, "run", lambda *args, **more: runs.append(args) or run(*args, **more))
    program, asked = Program(ada), image(data_url(picture("JPEG", (8, 4), exif=exif)))

    program.complete(asked)
    program.complete(asked, assistant("Blue."), "Wolverine?")

    [(media_type, sent)] = stand_in.last.files
    assert (media_type, b"Tromso" in sent, sizes_sent(stand_in), len(runs)) == (
        "image/jpeg",
        False,
        [(4, 8)],
        1,
    )
    folder = app.config["SETTINGS"].data_dir
    assert [files_holding(folder, text) for text in ("Wolverine", "Tromso", "JFIF")] == [[], [], []]


def test_a_gif_is_converted_and_low_detail_is_scaled_down(ada, stand_in):
    gif = picture("GIF", (2048, 512))

    Program(ada).complete(user([part(gif), part(gif, detail="low")]))

    assert [media_type for media_type, _ in stand_in.last.files] == ["image/png"] * 2
    assert sizes_sent(stand_in) == [(2048, 512), (1024, 256)]


@pytest.mark.parametrize(
    ("parts", "param"),
    [([part(PNG[:40])], "messages[0].content[0].image_url.url"), ([part(PNG)] * 101, "messages")],
)
def test_a_damaged_image_or_too_many_are_refused_by_name(ada, stand_in, parts, param):
    error = refusal(Program(ada), user(parts))

    assert (error.status_code, error.param, stand_in.requests) == (400, param, [])
