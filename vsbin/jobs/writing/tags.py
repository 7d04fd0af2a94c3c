"""Carries the file's tags and the video's, and tells which of them an output lacks."""

import re

from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading.source import Examined

# These describe the old file's encoding, or are written anew.
OUTDATED = re.compile(
    r"(encoder|major_brand|minor_version|compatible_brands|handler_name|vendor_id|software|timecode|duration|bps"
    r"|number_of_\w+|_statistics_\w+|rotate|alpha_mode|stereo_mode|variant_bitrate)(-\w{3})?"
)
# MP4 and MOV hold these only in a list of tags that has no room for cover art, and that fewer players read.
A_CAMERAS = re.compile(r"\w+\.\w+\..+|make|model")


def of(holder: Facts) -> dict[str, str]:
    """Matroska's names are in capitals."""
    tags = {key.lower() if key.isupper() else key: value for key, value in holder.get("tags", {}).items()}
    if "creation_time" in tags:
        # An MP4 may state it twice, and newer ffmpegs list both.
        tags["creation_time"] = tags["creation_time"].partition(";")[0]
    return {key: value for key, value in tags.items() if value and not OUTDATED.fullmatch(key.lower())}


def arguments(found: Examined, *, may_use_keys: bool) -> list[str]:
    """For an ffmpeg that copies the source's global tags, and has the video as its first stream."""
    assert found.source.file
    stored, kept = found.facts["format"].get("tags", {}), of(found.facts["format"])
    uses_keys = may_use_keys and any(map(A_CAMERAS.fullmatch, kept))
    changed = {key: "" for key in stored if OUTDATED.fullmatch(key.lower())}
    # ffmpeg drops the time, which libraries sort by.
    changed |= {
        key: value for key, value in kept.items() if key == "creation_time" or (uses_keys and key not in stored)
    }
    video = of(found.source.file.stream)
    options = [word for key, value in changed.items() for word in ("-metadata", f"{key}={value}")]
    options += [word for key, value in video.items() for word in ("-metadata:s:0", f"{key}={value}")]
    return options + ["-movflags", "+use_metadata_tags"] * uses_keys


def lost(found: Examined, output: Facts) -> list[str]:
    assert found.source.file
    wanted = [*of(found.facts["format"]), *filter(A_CAMERAS.fullmatch, of(found.source.file.stream))]
    held = {_plain(key) for holder in (output["format"], *output["streams"][:1]) for key in of(holder)}
    return sorted({_plain(key) for key in wanted} - held)


def _plain(key: str) -> str:
    """Without its language."""
    return re.sub(r"-[a-z]{3}$", "", key.lower()).replace(" ", "_")
