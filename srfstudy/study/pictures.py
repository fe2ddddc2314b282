"""How every figure is stored in a report, in its wide form and in its narrow one."""

import io


def with_palette(png: bytes) -> bytes:
    """The picture in 256 colours, which takes a third of the room on a page."""
    from PIL import Image

    small = io.BytesIO()
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(method=Image.Quantize.FASTOCTREE).save(small, "png")
    return small.getvalue()
