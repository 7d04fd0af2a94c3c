# mpv --hwdec=auto-copy --vf=vapoursynth=mpv.vpy:buffered-frames=40:concurrent-frames=2 in.mp4
# For an mpv whose filter runs this Python; docs/hosts.md has a pipe that works with any other.
from vapoursynth import core

core.bin.Interpolate(globals()["video_in"]).set_output()
