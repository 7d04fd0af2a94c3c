"""The chapters of a section, or of slow motion."""

from pathlib import Path

from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.writing.carried import Retiming


def retimed(chapters: list[Facts], zero: float, retiming: Retiming, path: Path) -> list[str]:
    """Writes their times to `path` for ffmpeg, and returns the options that give them their titles.

    The titles stay out of the file, whose syntax cannot hold a backslash at the end of a line.
    """
    entries, options, scale = list[str](), list[str](), float(retiming.slow) * 1000
    for chapter in chapters:
        start, end = (min(max(float(chapter[key]) - zero, 0), retiming.length) for key in ("start_time", "end_time"))
        if end - start > 0.001:
            for key, value in chapter.get("tags", {}).items():
                options += [f"-metadata:c:{len(entries)}", f"{key}={value}"]
            entries.append(f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start * scale:.0f}\nEND={end * scale:.0f}\n")
    path.write_bytes("".join([";FFMETADATA1\n", *entries]).encode())
    return options
