from vsbin.backends.cache import Graph
from vsbin.backends.torch_backend import TorchBackend
from vsbin.filter.planes import read_picture
from vsbin.models.catalogue import find_model
from vsbin.models.plans import Job
from vsbin.stream.stream import Request, Stream


def graphs_of(name, clip, precision):
    """The graphs that the filter would build for a clip, found by running it on tensors that have only a shape."""
    model = find_model(str(name))
    plan, backend = model.plan(Job()), TorchBackend(model, "fp32", "meta")
    graphs = {}

    def note(step, inputs):
        graphs[step] = Graph(model, step, tuple(tuple(tensor.shape) for tensor in inputs), precision)
        return backend.run(step, inputs)

    frame = read_picture(backend, clip.get_frame(0), plan.size_multiple)
    stream = Stream(plan, note, backend.constant, 8)
    for step in (plan.at_source, plan.between):
        stream.result(step, 0, Request(shot=range(1), read_frame=lambda _: frame, settings={"time": 0.5}))
    return list(graphs.values())
