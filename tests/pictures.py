"""Real images, built for tests."""

from io import BytesIO

import pillow_heif
from PIL import Image

pillow_heif.register_heif_opener()


def flag(size=(64, 32)):
    """Red on the left and blue on the right, which shows which way up it is."""
    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    return image


def saved(image, format, **options):
    image.save(output := BytesIO(), format, **options)
    return output.getvalue()


PNG = saved(flag(), "PNG")
