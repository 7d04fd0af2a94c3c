"""One line for each failure that is not a bug."""

import re
import sys

from vsbin.errors import Refusal

EXTRA_FOR = {
    **dict.fromkeys(("cv2", "av", "torchvision"), "train"),
    **dict.fromkeys(("skimage", "matplotlib", "jinja2"), "evaluate"),
    "distributed": "cluster",
}
# Each library has its own words, and VapourSynth passes on only the text.
OUT_OF_MEMORY = re.compile(
    r"MemoryError|bad_alloc|(cannot|can't|could not|couldn't|failed to|unable to) allocate|malloc.* failed"
    r"|failed to map segment|can't start new thread|(pthread_create|thread).*(has failed|temporarily unavailable)",
    re.IGNORECASE,
)


def explained(error: Exception) -> str | None:
    text = str(error).strip()
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text):
        return 'out of memory; close other programs, scale the video down, or use the "fast" model'
    if isinstance(error, ModuleNotFoundError) and (name := str(error.name).partition(".")[0]) in EXTRA_FOR:
        return f"{name} is missing; install vsbin with its [{EXTRA_FOR[name]}] extra"
    # Training never imports VapourSynth.
    if not isinstance(error, (Refusal, OSError, getattr(sys.modules.get("vapoursynth"), "Error", Refusal))):
        return None
    if frame := re.search(r"No frame returned for frame number (\d+)", text):
        return f"the input is damaged at frame {frame[1]}, which cannot be decoded"
    # An error in a Python callback arrives as a whole traceback.
    return text.splitlines()[-1] if "Traceback (most" in text else " ".join(text.splitlines()) or repr(error)
