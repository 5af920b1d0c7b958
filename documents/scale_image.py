"""A program that prints the image in a file: upright, small enough for any model, and with no metadata.

    python scale_image.py FILE MOST_BYTES MOST_PIXELS

A FILE of - is the standard input.
To refuse an image, it prints a `documents.images.ImageProblem` instead and exits with 1.
"""

import math
import struct
import sys
from contextlib import suppress
from io import BytesIO
from typing import Any, NoReturn

import pillow_heif
from PIL import ExifTags, Image, ImageOps, ImageStat

LONGEST_SIDE = 8000

MEMORY_BYTES = 350_000_000
#: The formats that are opened, and the memory that decoding and scaling take for each pixel.
BYTES_PER_PIXEL = {"AVIF": 11, "BMP": 11, "GIF": 11, "HEIF": 7, "JPEG": 10, "PNG": 11, "TIFF": 11, "WEBP": 17}
#: Unless it is progressive, a JPEG is scaled while it is decoded.
PLAIN_JPEG_BYTES_PER_PIXEL = 3
#: What screenshots and drawings come in. JPEG would blur their text.
LOSSLESS_FORMATS = {"BMP", "GIF", "PNG", "TIFF"}
UNREADABLE = (OSError, EOFError, RuntimeError, SyntaxError, ValueError, struct.error)


class _BoundedBuffer(BytesIO):
    """Ends an encoding that is already too large. A photo would take seconds to finish as a PNG."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self._most_bytes = most_bytes

    def write(self, data: Any, /) -> int:
        if self.tell() + len(data) > self._most_bytes:
            raise OverflowError
        return super().write(data)


def main(path: str, most_bytes: int, most_pixels: int) -> None:
    source = BytesIO(sys.stdin.buffer.read()) if path == "-" else path
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    try:
        with Image.open(source, formats=list(BYTES_PER_PIXEL)) as original:
            _check(original)
            lossless = original.format in LOSSLESS_FORMATS
            image = _pixels_only(_scaled(original, most_pixels))
            _turn_upright(image, original)
        data = _encoded(image, most_bytes, lossless=lossless)
    except Image.DecompressionBombError:
        _refuse("too_large")
    except UNREADABLE:
        _refuse("damaged")
    sys.stdout.buffer.write(data)


def _refuse(problem: str) -> NoReturn:
    print(problem, end="")
    sys.exit(1)


def _check(image: Image.Image) -> None:
    """Only the header has been read so far."""
    # A JPEG that holds a preview too is an MPO to Pillow.
    cost = BYTES_PER_PIXEL.get(image.format or "", BYTES_PER_PIXEL["JPEG"])
    if image.format in {"JPEG", "MPO"} and not image.info.get("progressive"):
        cost = PLAIN_JPEG_BYTES_PER_PIXEL
    if image.width * image.height * cost > MEMORY_BYTES:
        _refuse("too_large")
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        _refuse("several_pages")


def _scaled(image: Image.Image, most_pixels: int) -> Image.Image:
    image.draft(None, _fitting_size(image, most_pixels))
    # Loading turns a TIFF upright, which may change its size.
    image.load()
    if image.mode.startswith("I"):
        # Converting would cut 16 bits off at 255, leaving the image white.
        image = image.convert("I").point(lambda value: value / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    return image.resize(_fitting_size(image, most_pixels), Image.Resampling.LANCZOS, reducing_gap=1.5)


def _fitting_size(image: Image.Image, most_pixels: int) -> tuple[int, int]:
    by_area = math.sqrt(most_pixels / (image.width * image.height))
    return _size_at(image, min(1, by_area, LONGEST_SIDE / max(image.size)))


def _size_at(image: Image.Image, scale: float) -> tuple[int, int]:
    return max(1, int(image.width * scale)), max(1, int(image.height * scale))


def _pixels_only(image: Image.Image) -> Image.Image:
    """A new image, which inherits no metadata. Services differ on what they put behind a transparent one."""
    mask = image.getchannel("A") if image.mode == "RGBA" else None
    is_light = mask is not None and ImageStat.Stat(image.convert("L"), mask).mean[0] > 230
    canvas = Image.new("RGB", image.size, "black" if is_light else "white")
    canvas.paste(image, mask=mask)
    return canvas


def _turn_upright(image: Image.Image, original: Image.Image) -> None:
    # Damaged metadata is no reason to refuse a photo.
    with suppress(*UNREADABLE):
        image.getexif()[ExifTags.Base.Orientation] = original.getexif().get(ExifTags.Base.Orientation, 1)
        ImageOps.exif_transpose(image, in_place=True)


def _encoded(image: Image.Image, most_bytes: int, *, lossless: bool) -> bytes:
    if lossless:
        with suppress(OverflowError):
            image.save(output := _BoundedBuffer(most_bytes), "PNG")
            return output.getvalue()
    scale = 1.0
    while len(data := _as_jpeg(image.resize(_size_at(image, scale)))) > most_bytes:
        scale *= 0.95 * math.sqrt(most_bytes / len(data))
    return data


def _as_jpeg(image: Image.Image) -> bytes:
    image.save(output := BytesIO(), "JPEG", quality=85)
    return output.getvalue()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
