"""What a model is given of an image."""

import random
import struct
import zlib
from io import BytesIO

import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from tests.pictures import PNG, flag, saved

SECRET = "12 Heron Lane"
RED, BLUE, WHITE, BLACK = (255, 0, 0), (0, 0, 255), (255, 255, 255), (0, 0, 0)


@pytest.fixture
def app(start_app, stand_in):
    return start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1")


@pytest.fixture
def folder(app):
    return app.config["SETTINGS"].attachments_dir


@pytest.fixture
def given(ada, stand_in):
    """Sends a file, and returns the image that the model got."""

    def send(data):
        ada.ask("look", files=(BytesIO(data), "picture"))
        media_type, sent = stand_in.last.files[-1]
        image = Image.open(BytesIO(sent))
        assert media_type == image.get_format_mimetype()
        assert media_type in {"image/png", "image/jpeg"}
        return image

    return send


def corners(image):
    """The top left and the bottom right."""
    return [image.getpixel((3, 3)), image.getpixel((image.width - 4, image.height - 4))]


def near(*colours):
    return [pytest.approx(colour, abs=12) for colour in colours]


def photo(format):
    """Taken with the phone on its side, at an address that every kind of metadata repeats."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.ImageDescription] = SECRET
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: SECRET}
    text = PngImagePlugin.PngInfo()
    text.add_text("Location", SECRET)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    metadata = {
        "xmp": f"<x>{SECRET}</x>".encode(),
        "comment": SECRET,
        "pnginfo": text,
        "icc_profile": profile,
    }
    return saved(flag(), format, exif=exif.tobytes(), **metadata)


@pytest.mark.parametrize("format", ["JPEG", "HEIF", "PNG", "WEBP", "AVIF", "TIFF"])
def test_a_photo_goes_upright_with_no_metadata_and_its_download_is_the_original(ada, stand_in, given, format):
    original = photo(format)
    assert SECRET.encode() in original

    image = given(original)

    assert (image.size, corners(image)) == ((32, 64), near(RED, BLUE))
    assert [name for name in image.info if not name.startswith("jfif")] == []
    assert SECRET.encode() not in stand_in.last.files[0][1]
    with ada.get(ada.open().html.select_one(".asked .files a")["href"]) as download:
        assert download.data == original


def test_an_image_stored_without_a_copy_gets_one_once(ada, stand_in, given, folder):
    given(photo("JPEG"))
    (copy,) = folder.glob("*.scaled")
    copy.unlink()

    ada.ask("again")
    made = copy.stat()
    ada.ask("and again")

    for request in stand_in.requests[-2:]:
        assert request.files == [("image/jpeg", copy.read_bytes())]
    assert SECRET.encode() not in copy.read_bytes()
    assert (copy.stat().st_ino, copy.stat().st_mtime_ns) == (made.st_ino, made.st_mtime_ns)


def test_a_stored_image_that_cannot_be_opened_is_not_sent_as_it_is(ada, stand_in, given, folder):
    given(photo("JPEG"))
    (copy,) = folder.glob("*.scaled")
    copy.unlink()
    copy.with_suffix("").write_bytes(photo("JPEG")[:-200])

    assert ada.ask("again").status == "done"
    assert stand_in.last.files == []
    assert "'picture' could not be opened" in stand_in.last.text


def on_clear(colour):
    image = Image.new("RGBA", (64, 32))
    image.paste(colour, (0, 0, 32, 32))
    return image


def two_frames(format):
    return saved(flag(), format, save_all=True, append_images=[Image.new("RGB", (64, 32), "green")])


KINDS = {
    "GIF": (two_frames("GIF"), RED, BLUE),
    "BMP": (saved(flag(), "BMP"), RED, BLUE),
    "animated PNG": (two_frames("PNG"), RED, BLUE),
    "JPEG with a preview": (two_frames("MPO"), RED, BLUE),
    "CMYK": (saved(flag().convert("CMYK"), "JPEG"), RED, BLUE),
    "damaged metadata": (saved(flag(), "JPEG", exif=b"Exif\0\0not this"), RED, BLUE),
    "16 bits": (saved(Image.new("I;16", (64, 32), 128 * 256), "PNG"), (128,) * 3, (128,) * 3),
    "black on clear": (saved(on_clear("black"), "PNG"), BLACK, WHITE),
    "white on clear": (saved(on_clear("white"), "PNG"), WHITE, BLACK),
}


@pytest.mark.parametrize("kind", KINDS)
def test_other_kinds_of_image_look_the_same_to_the_model(given, kind):
    data, *colours = KINDS[kind]

    image = given(data)

    assert (image.size, corners(image)) == ((64, 32), near(*colours))


def test_two_12_mb_photos_are_scaled_to_fit(ada, stand_in):
    noise = Image.frombytes("RGB", (3600, 2700), random.Random(1).randbytes(3600 * 2700 * 3))
    original = saved(noise, "JPEG", quality=97)
    assert len(original) > 12_000_000

    ada.ask("compare", files=[(BytesIO(original), name) for name in ("a.jpg", "b.jpg")])

    assert len(stand_in.last.files) == 2
    for _, data in stand_in.last.files:
        width, height = Image.open(BytesIO(data)).size
        assert len(data) <= 1_000_000
        assert width > 1200
        assert width / height == pytest.approx(4 / 3, abs=0.01)


def test_a_long_screenshot_stays_readable(given):
    assert given(saved(flag((600, 6000)), "PNG")).size == (600, 6000)


def claiming(side):
    header = b"IHDR" + struct.pack(">II", side, side) + PNG[24:29]
    return PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]


@pytest.mark.parametrize(
    ("data", "status", "why"),
    [
        (claiming(7000), 413, "has too many pixels"),
        (claiming(60_000), 413, "has too many pixels"),
        (PNG[:60], 415, "could not be opened"),
        (two_frames("TIFF"), 415, "has several pages"),
    ],
    ids=["large", "vast", "cut", "pages"],
)
def test_an_image_that_cannot_be_scaled_is_refused_and_not_kept(ada, folder, data, status, why):
    response = ada.send("my words", files=(BytesIO(data), "scan"))

    assert response.status_code == status
    assert f"scan {why}" in response.text
    assert "my words</textarea>" in response.text
    assert list(folder.iterdir()) == []
