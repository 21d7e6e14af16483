"""Encoded images to RGB arrays and back."""

import io
import warnings

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 150_000_000
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


def decode(data: bytes) -> np.ndarray:
    """Return the upright RGB image, 8 bits a channel. Raise ValueError if it is damaged or too large."""
    if data[4:8] == b"ftyp" and data[8:12] in HEIF_BRANDS and b"avif" not in data[:64]:
        from pi_heif import register_heif_opener  # slow to import, and seldom needed

        register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image: Image.Image = Image.open(io.BytesIO(data))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.format in ("JPEG", "MPO") and image.mode == "RGB":  # the same pixels, in half the time
            if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)) is None:
                raise OSError("it breaks off")
            return pixels
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 10, 12 or 16 bits of grey, which Pillow would clip to white
            image = Image.fromarray(to_8_bits(np.asarray(image)))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except Image.DecompressionBombError:
        raise ValueError(f"the image has more than {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise ValueError("not an image") from None
    except (OSError, SyntaxError, EOFError, RuntimeError, ValueError) as error:
        raise ValueError(f"the image is damaged: {error}") from None


def to_8_bits(grey: np.ndarray) -> np.ndarray:
    """Keep the top 8 of the bits in use. The median keeps hot pixels and columns from counting."""
    brightest = int(cv2.medianBlur(grey.astype(np.float32), 5).max())
    return (grey >> max(brightest.bit_length() - 8, 0)).clip(0, 255).astype(np.uint8)


def encode(image: np.ndarray, suffix: str) -> bytes:
    """Return an RGB image as the bytes of a `.png` or `.jpg` file."""
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
