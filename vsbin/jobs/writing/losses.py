"""Names what the chosen encoder cannot hold of the picture."""

from collections.abc import Iterator

from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.pixels import Pixels
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.writing.encoding import Encoding

LINEAR = 8
HDR10 = {"ContentLightLevelMax": "Content light level", "MasteringDisplayMaxLuminance": "Mastering display"}
NEVER_KEPT = {"DolbyVisionRPU": "Dolby Vision", "HDR10Plus": "HDR10+"}


def losses(found: Examined, source: Pixels, held: Pixels, encoding: Encoding, stream: Facts) -> Iterator[str]:
    """`held` and `stream` describe a sample."""
    chosen, props = f"{stream['codec_name']} in this output", found.clip.get_frame(0).props
    if found.source.is_transparent and not held.has_alpha:
        yield f"{chosen} cannot hold the transparency, so it is left out"
    if held.bits < min(source.bits, 16):
        yield f"{chosen} keeps {held.bits} of the source's {source.bits} bits"
    if found.source.file and source.is_float and not encoding.pixels.is_float:
        yield f"{chosen} cannot hold floats, so they are clipped to the range from 0 to 1"
    if encoding.pixels.is_float and not source.is_float and props.get("_Transfer") != LINEAR:
        yield "the EXR pictures keep the source's transfer curve, and are not in linear light"
    if encoding.size != found.size:
        yield f"{chosen} cannot hold an odd size, so the edge is repeated to {encoding.size[0]}x{encoding.size[1]}"
    kinds = " ".join(data.get("side_data_type", "") for data in stream["side_data_list"])
    if any(tag in encoding.tags and kind not in kinds for tag, kind in HDR10.items()):
        yield f"{chosen} cannot hold the HDR10 metadata, so it is left out"
    if "ICCProfile" in props and not encoding.icc_profile:
        yield f"{chosen} cannot be given the ICC profile, so it is left out"
    yield from (f"{name} is not carried over" for tag, name in NEVER_KEPT.items() if tag in props)
