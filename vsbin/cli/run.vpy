"""What `vsbin run` gives to vspipe. `source` and `arguments` come from its command line."""

import json

from vapoursynth import core

clip = core.bs.VideoSource(globals()["source"], cachemode=3, cachepath=globals()["index"], showprogress=False)
core.bin.Interpolate(clip, **json.loads(globals()["arguments"])).set_output()
