"""Images as a real encoder writes them, in each format that the API takes."""

import io

import pytest
from damage import image
from PIL import Image
from talk import Talk

FORMATS = {
    "png": ("png", "RGB", {}),
    "gif": ("gif", "RGB", {}),
    "jpeg": ("jpeg", "RGB", {}),
    "progressive": ("jpeg", "RGB", {"progressive": True}),
    "lossy": ("webp", "RGB", {}),
    "lossless": ("webp", "RGB", {"lossless": True}),
    "extended": ("webp", "RGBA", {}),
}


def encoded(name, size):
    kind, mode, options = FORMATS[name]
    Image.new(mode, size).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def session(data, kind):
    talk = Talk()
    talk.user([image(data, f"image/{kind}")])
    return talk.save()


def after_first_segment(jpeg, extra):
    at = 4 + int.from_bytes(jpeg[4:6])
    return jpeg[:at] + extra + jpeg[at:]


@pytest.mark.parametrize("name", FORMATS)
def test_an_image_goes_only_if_a_side_is_over_8000_pixels(cr, name):
    kind = FORMATS[name][0]
    cr.leaves(session(encoded(name, (8000, 3)), kind))
    for size in (8001, 3), (3, 8001):
        cr.mends(path := session(encoded(name, size), kind), "bad-image")
        assert "over 8000 pixels" in path.read_text()


@pytest.mark.parametrize("extra", [b"\0\0junk", b"\xff\xff\xff", b"\xff\0"])
def test_a_jpeg_with_junk_between_its_segments_stays(cr, extra):
    data = after_first_segment(encoded("jpeg", (9, 9)), extra)
    assert Image.open(io.BytesIO(data)).size == (9, 9)
    cr.leaves(session(data, "jpeg"))


def test_a_jpeg_is_not_measured_by_its_thumbnail(cr):
    thumbnail = encoded("jpeg", (9, 9))
    segment = b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    data = after_first_segment(encoded("jpeg", (8001, 3)), segment)
    cr.mends(session(data, "jpeg"), "bad-image")


@pytest.mark.parametrize(
    ("data", "kind"),
    [(b"\xff\xd8\xff\xe0\0\2\xff\xd9", "jpeg"), (b"RIFF\0\0\0\0WEBPVP8X", "webp")],
)
def test_an_image_without_a_size_gives_way_to_a_note(cr, data, kind):
    cr.mends(path := session(data, kind), "bad-image")
    assert "could not be read" in path.read_text()
