"""Resizing, suppression and the codecs against TensorFlow."""

import io
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tfe
from tests.parity.oracle import assert_same, seeded, tf

sizes = st.tuples(st.integers(1, 23), st.integers(1, 23))
randoms = st.integers(0, 999).map(np.random.default_rng)
PIXELS = np.random.default_rng(0).integers(0, 256, (3, 19, 21, 4), np.uint8)


@seeded
@given(randoms, sizes, sizes, st.integers(0, 2), st.booleans(), st.booleans())
def test_resize(random, old, new, batch, corners, centers):
    modes = {"align_corners": corners, "half_pixel_centers": centers}
    images = random.uniform(0, 4, (batch, *old, 2)).astype(random.choice(["f4", "f8"]))
    for name in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeNearestNeighborGrad"):
        assert_same(name, images, np.int32(new), **modes)
        assert_same(name, (images * 60).astype(np.int32), np.int32(new), **modes)
    grads = random.uniform(0, 4, (batch, *new, 2)).astype("f4")
    assert_same("ResizeBilinearGrad", grads, images, **modes)


@seeded
@given(randoms, sizes, sizes, st.integers(0, 4), st.sampled_from(["bilinear", "nearest"]))
def test_crop(random, old, new, count, method):
    images = random.integers(0, 256, (2, *old, 2), np.uint8)
    boxes = np.float32(random.integers(-2, 13, (count, 4)) / 10)
    inputs = images, boxes, random.integers(0, 2, count, np.int32), np.int32(new)
    assert_same("CropAndResize", *inputs, method=method, extrapolation_value=-1.0)


@seeded
@given(randoms, st.integers(0, 30), st.sampled_from([0, 0.25, 0.5, 1]), st.booleans())
def test_suppression(random, count, overlap, pad):
    boxes, scores = np.float32(random.integers(0, 6, (count, 4))), random.normal(size=count)
    limits = np.int32(random.integers(20)), np.float32(overlap), np.float32(random.normal() - 1)
    tied = np.float32(scores.round())
    assert_same("NonMaxSuppressionV3", boxes, tied, *limits)
    assert_same(
        "NonMaxSuppressionV4",
        np.float16(boxes),
        np.float16(tied),
        *limits,
        pad_to_max_output_size=pad,
    )
    for sigma in np.float32([0, 0.5]):
        inputs = boxes, np.float32(scores), *limits, sigma
        assert_same("NonMaxSuppressionV5", *inputs, pad_to_max_output_size=pad)


def saved(kind, mode, frames=1, **options):
    first, *rest = (Image.fromarray(pixels).convert(mode) for pixels in PIXELS[:frames])
    file = io.BytesIO()
    first.save(file, kind, **options, **({"save_all": True, "append_images": rest} if rest else {}))
    return np.array(file.getvalue(), object)


FILES = {
    **{f"png {mode}": saved("png", mode) for mode in ("L", "LA", "RGB", "RGBA", "P")},
    "png with a clear grey": saved("png", "L", transparency=100),
    "png with a clear colour": saved(
        "png", "RGB", transparency=tuple(PIXELS[0, 0, 0, :3].tolist())
    ),
    **{f"jpeg {mode}": saved("jpeg", mode, subsampling=0) for mode in ("L", "RGB", "CMYK")},
    **{f"bmp {mode}": saved("bmp", mode) for mode in ("1", "L", "RGB", "RGBA")},
    "gif": saved("gif", "RGB"),
    "animation": saved("gif", "RGB", 3),
    "clear animation": saved("gif", "L", 3, transparency=100),
    "animation that disposes": saved("gif", "L", 3, transparency=100, disposal=2),
}


@pytest.mark.parametrize("name", FILES)
def test_decode(name):
    assert_same("DecodeGif", FILES[name])
    for op, channels in itertools.product(["DecodePng", "DecodeJpeg", "DecodeBmp"], range(5)):
        assert_same(op, FILES[name], channels=channels)
        assert_same(op, np.array(FILES[name].item()[:200], object), channels=channels)
    assert_same("DecodePng", FILES[name], dtype=tfe.uint16)


@pytest.mark.parametrize("mode", ["1", "P"])
def test_png_with_few_bits(mode):
    for channels in (0, 1, 3):
        assert_same(
            "DecodePng", saved("png", mode, bits=1 if mode == "1" else 4), channels=channels
        )


@pytest.mark.parametrize("stored", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [tfe.uint8, tfe.uint16])
def test_png_depths(stored, dtype):
    limit = 256**dtype.size
    pixels = np.random.default_rng(0).integers(0, limit, (5, 7, stored), dtype.as_numpy_dtype)
    ours = np.array(tfe.raw_ops.EncodePng(image=pixels).numpy(), object)
    decoded = tf.raw_ops.DecodePng(contents=ours.item(), dtype=dtype.name)
    np.testing.assert_array_equal(decoded, pixels)
    theirs = np.array(tf.raw_ops.EncodePng(image=pixels).numpy(), object)
    for channels, wanted in itertools.product([0, 1, 3, 4], [tfe.uint8, tfe.uint16]):
        assert_same("DecodePng", theirs, channels=channels, dtype=wanted)


@pytest.mark.parametrize("ratio", [1, 2, 4, 8])
def test_jpeg_with_subsampled_colours(ratio):
    file = saved("jpeg", "RGB")
    assert_same("DecodeJpeg", file, ratio=ratio, dct_method="INTEGER_ACCURATE")
    assert_same("DecodeJpeg", file, ratio=ratio, fancy_upscaling=False)
    assert_same("DecodeJpeg", file, ratio=ratio, channels=1)
    ours, theirs = (m.raw_ops.DecodeJpeg(contents=file.item(), ratio=ratio) for m in (tfe, tf))
    np.testing.assert_allclose(np.int32(ours), np.int32(theirs), atol=6)


@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"quality": 0},
        {"quality": 100, "chroma_downsampling": False},
        {"progressive": True},
        {"optimize_size": True, "density_unit": "cm", "x_density": 7, "xmp_metadata": "<é/>"},
    ],
)
def test_encode_jpeg(attrs):
    for channels in (1, 2, 3):
        assert_same("EncodeJpeg", PIXELS[0, ..., :channels], **attrs)
