"""Puts an ICC profile into a picture. ffmpeg writes one only if it came with a picture that it decoded."""

import struct
import zlib
from pathlib import Path

SUFFIXES = (".png", ".jpg", ".jpeg")
# The signature and the header chunk.
PNG_HEADER = 33
JPEG_SEGMENT = 65_000


def embed(profile: bytes, picture: Path) -> None:
    data = picture.read_bytes()
    if picture.suffix == ".png":
        chunk = b"iCCPICC profile\0\0" + zlib.compress(profile)
        at, added = PNG_HEADER, (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    else:
        parts = [profile[start : start + JPEG_SEGMENT] for start in range(0, len(profile), JPEG_SEGMENT)]
        headers = (
            struct.pack(">HH12sBB", 0xFFE2, len(part) + 16, b"ICC_PROFILE", n, len(parts))
            for n, part in enumerate(parts, 1)
        )
        # After the first segment, which may have to be JFIF's.
        at, added = 4 + int.from_bytes(data[4:6]), b"".join(map(bytes.__add__, headers, parts))
    picture.write_bytes(data[:at] + added + data[at:])
