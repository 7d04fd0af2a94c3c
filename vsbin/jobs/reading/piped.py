"""Frames from ffmpeg itself, for what BestSource loses: the last column of an odd size, and WebM's transparency."""

import subprocess
import threading
from collections.abc import Callable, Generator, Sequence

import numpy as np
import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.pixels import Pixels

# ffmpeg's options to decode from a given frame on.
OptionsFrom = Callable[[int], Sequence[str]]


class PipedDecoder:
    """Decodes forward, and keeps enough frames for the filter to look back on."""

    def __init__(self, options_from: OptionsFrom, pixels: Pixels, size: tuple[int, int], kept: int) -> None:
        self._options_from, self._pixels, self._size, self._kept = options_from, pixels, size, kept
        self._shapes = pixels.plane_shapes(size)
        self._recent: dict[int, bytes] = {}
        self._stream: Generator[bytes] | None = None
        self._next = 0
        self._decoding = threading.Lock()

    def clip_like(self, cropped: vs.VideoNode) -> vs.VideoNode:
        """With the first frame's properties. An odd size gains a copy of its last row or column."""
        width, height = self._pixels.padded(self._size)
        blank = cropped.std.BlankClip(width=width, height=height)
        blank = blank.std.CopyFrameProps(cropped[0] * cropped.num_frames)
        alpha = blank.std.BlankClip(format=blank.format.replace(color_family=vs.GRAY, subsampling_w=0, subsampling_h=0))
        return blank.std.ModifyFrame([blank, alpha], self._filled)

    def _filled(self, n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        frame, alpha = (blank.copy() for blank in f)
        samples = np.frombuffer(self._picture(n), self._pixels.sample_type)
        for plane, (rows, columns) in zip([*frame, alpha[0]], self._shapes, strict=False):
            target = np.asarray(plane)
            margins = (0, target.shape[0] - rows), (0, target.shape[1] - columns)
            np.copyto(target, np.pad(samples[: rows * columns].reshape(rows, columns), margins, "edge"))
            samples = samples[rows * columns :]
        if self._pixels.has_alpha:
            frame.props["_Alpha"] = alpha
        return frame

    def _picture(self, n: int) -> bytes:
        with self._decoding:
            if n not in self._recent and not (self._stream and 0 <= n - self._next < 4 * self._kept):
                self._next = max(n - self._kept // 2, 0)
                self._recent, self._stream = {}, _decoded(self._options_from(self._next), self._frame_bytes())
            while n not in self._recent:
                assert self._stream
                if not (picture := next(self._stream, None)):
                    raise Refusal(f"ffmpeg finds no frame {n} in the input, which may be damaged")
                self._recent[self._next] = picture
                self._recent.pop(self._next - self._kept, None)
                self._next += 1
            return self._recent[n]

    def _frame_bytes(self) -> int:
        return sum(rows * columns for rows, columns in self._shapes) * self._pixels.sample_type.itemsize


def _decoded(options: Sequence[str], frame_bytes: int) -> Generator[bytes]:
    """Dropping the generator ends ffmpeg."""
    command = [*ffmpeg.FFMPEG, *options, "-fps_mode", "passthrough", "-f", "rawvideo", "-"]
    with ffmpeg.running(command, stdout=subprocess.PIPE) as decoder:
        assert decoder.stdout
        while len(picture := decoder.stdout.read(frame_bytes)) == frame_bytes:
            yield picture
