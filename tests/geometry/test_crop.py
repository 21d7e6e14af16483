import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from headpose.datasets.extraction import surroundings
from headpose.geometry.crop import Crop
from headpose.storage import images

NOISE = np.random.default_rng(0).integers(0, 256, (400, 500, 3), dtype=np.uint8)
boxes = st.tuples(st.floats(-20, 450), st.floats(-20, 350), st.floats(24, 120), st.floats(24, 120))


@given(st.floats(150, 170), st.floats(150, 170), st.floats(30, 110))
def test_a_spot_lands_where_geometry_says(x, y, size):
    rows, columns = np.mgrid[:400, :400] + 0.5
    spot = 255 * np.exp(-((columns - x - size / 2) ** 2 + (rows - y - size / 2) ** 2) / (size / 8) ** 2)
    face = Crop(64, scale=2, lift=0.25)(spot.astype(np.uint8), (x, y, size, size)).astype(float)
    center = [(face * axis).sum() / face.sum() for axis in np.mgrid[:64, :64] + 0.5]
    assert center == pytest.approx([40, 32], abs=0.05)


@given(boxes)
def test_the_stored_pixels_give_the_same_crop_as_the_whole_image(box):
    data, left, top = surroundings(b"0" * NOISE.nbytes, NOISE, box)
    crop = Crop(48, scale=2.8, lift=0.2)
    stored = crop(images.decode(data), (box[0] - left, box[1] - top, *box[2:]))
    assert np.abs(stored.astype(int) - crop(NOISE, box)).max() <= 2


def test_a_widened_crop_holds_the_plain_one():
    crop, box = Crop(40, 1.5, 0.1), (200, 150, 60, 70)
    wide = crop.widened(1.3)(NOISE, box).astype(int)
    margin = (len(wide) - 40) // 2
    assert np.abs(wide[margin:-margin, margin:-margin] - crop(NOISE, box)).max() <= 2


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_uses_its_own_range(bits):
    grey = NOISE[..., 0]
    decoded = images.decode(saved(Image.fromarray(grey.astype(np.uint16) << (bits - 8)), "PNG"))
    assert (decoded == grey[..., None]).all()


def test_exif_rotation_alpha_and_webp():
    exif = Image.Exif()
    exif[0x0112] = 6  # shown turned a quarter clockwise
    assert (images.decode(saved(Image.fromarray(np.rot90(NOISE)), "PNG", exif=exif)) == NOISE).all()
    assert (
        images.decode(saved(Image.fromarray(NOISE).convert("RGBA"), "WEBP", lossless=True)) == NOISE
    ).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_upright_and_has_the_pixels_that_pillow_gives(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(Image.fromarray(NOISE), "JPEG", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert np.abs(images.decode(data).astype(int) - expected).max() <= 1


def test_damaged_and_huge_images_are_refused():
    with pytest.raises(ValueError, match="damaged"):
        images.decode(saved(Image.fromarray(NOISE), "JPEG")[:9000])
    with pytest.raises(ValueError, match="megapixels"):
        images.decode(b"P5 13000 13000 255 ")  # a header alone: the refusal comes before any decoding
