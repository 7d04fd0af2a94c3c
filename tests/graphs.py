from vsbin.backends.cache import Graph
from vsbin.backends.torch_backend import TorchBackend
from vsbin.filter.planes import read_picture
from vsbin.models.catalogue import find_model
from vsbin.stream.plan import Job
from vsbin.stream.stream import Request, Stream


def graphs_of(name, clip, precision):
    """The graphs that the filter would build for a clip, found by running it on tensors that have only a shape."""
    model, graphs = find_model(str(name)), {}
    plan = model.build().plan(Job(shorter_side=min(clip.width, clip.height)))

    class Noting(TorchBackend):
        def run(self, step, inputs):
            graphs[step] = Graph.of(model, step, inputs, precision)
            return super().run(step, inputs)

        def number(self, buffer):
            return 1.0

    backend = Noting(model, "fp32", "meta")
    request = Request(
        shot=range(1),
        read_frame=lambda step, _: read_picture(backend, clip.get_frame(0), plan, step),
        settings={"time": 0.5},
    )
    stream = Stream(plan, backend)
    for step in plan.steps:
        stream.result(step, 0, request)
    return list(graphs.values())
