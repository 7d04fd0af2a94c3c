# Open this in vsedit or vsview: the source is on the left, and the result on the right.
from vapoursynth import core

clip = core.bs.VideoSource(globals().get("source", "in.mp4"))
before = core.std.Interleave([clip, clip]).text.Text("source")
after = core.bin.Interpolate(clip).text.Text("vsbin")
core.std.StackHorizontal([before, after]).set_output()
