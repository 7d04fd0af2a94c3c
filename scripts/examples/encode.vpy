# vspipe -c y4m -a source=in.mp4 encode.vpy - | x264 --demuxer y4m --crf 16 -o out.mkv -
from vapoursynth import core

clip = core.bs.VideoSource(globals().get("source", "in.mp4"))
core.bin.Interpolate(clip).set_output()
