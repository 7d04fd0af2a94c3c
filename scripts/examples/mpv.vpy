# mpv --hwdec=auto-copy --vf=vapoursynth=mpv.vpy:buffered-frames=12:concurrent-frames=2 in.mp4
from vapoursynth import core

core.bin.Interpolate(globals()["video_in"]).set_output()
