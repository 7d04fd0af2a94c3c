from vsbin.backends.graph import Layout
from vsbin.backends.survey import graphs_for
from vsbin.filter.plans import clip_job
from vsbin.models.catalogue import find_model


def layout_of(clip):
    return Layout(clip.width, clip.height, clip.format.num_planes, clip.format.subsampling_w, clip.format.subsampling_h)


def graphs_of(name, clip, precision):
    """The graphs that the filter would build for a clip."""
    model = find_model(str(name))
    plan = model.build().whole_plan(clip_job(clip))
    return graphs_for(model, plan, layout_of(clip), precision)
