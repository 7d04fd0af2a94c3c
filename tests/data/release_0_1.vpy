# Written from the docs of commit 011d5d6. It is never edited, and every release runs it.
import vapoursynth as vs
from vapoursynth import core

import vsbin

clip = core.bs.VideoSource(globals().get("source", "in.mp4"))
outputs = [
    core.bin.Interpolate(clip),
    core.bin.Interpolate(clip, model="default", deblur=1, factor=2, scene_threshold=0.48, backend="auto"),
    core.bin.Interpolate(clip, fpsnum=60000, fpsden=1001, deblur=0, backend="torch"),
    core.bin.Interpolate(clip, model="fast", shutter=180, factor=1, backend="torch", device=0, precision="fp32"),
    core.bin.Interpolate(clip.std.SetFieldBased(0), model="flow", factor=3, scene_threshold=0, backend="torch"),
    core.bin.Interpolate(clip.resize.Bicubic(format=vs.YUV444P10), model="format1_guided.safetensors", backend="torch"),
    vsbin.Interpolate(clip, "default", None, 1, 2, backend="openvino", precision="auto"),
]
for index, output in enumerate(outputs):
    output.set_output(index)
