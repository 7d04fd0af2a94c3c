# Open this in vsedit or vsview: the source is on the left, and the result on the right.
from vapoursynth import core

clip = core.bs.VideoSource(globals().get("source", "in.mp4"))
# vsview refuses a clip with no colour tags. These apply only where the source has none.
clip = clip.resize.Point(matrix_in_s="709", transfer_in_s="709", primaries_in_s="709")
before = core.std.Interleave([clip, clip]).text.Text("source")
after = core.bin.Interpolate(clip).text.Text("vsbin")
core.std.StackHorizontal([before, after]).set_output()
