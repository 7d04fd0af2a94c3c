"""What `vsbin run` gives to vspipe. `source`, `work` and `arguments` come from its command line."""

import json
from pathlib import Path

from vsbin.cli.source import open_source

arguments = json.loads(globals()["arguments"])
clip = open_source(Path(globals()["source"]), Path(globals()["work"]), "fpsnum" in arguments)
clip.bin.Interpolate(**arguments).set_output()
