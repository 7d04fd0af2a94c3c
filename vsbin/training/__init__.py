"""`vsbin train`. Start with recipe.py. Nothing here imports VapourSynth.

Takes   photos and video, read as 8-bit RGB (height, width, 3), and perhaps a checkpoint to start from
Gives   a trained network

    recipe.py      the run: which stages, for how long, from what
    stages.py      the stages of the default and fast presets, with their lengths and their kinds of scene
    growth.py      starts from an earlier checkpoint
    sources.py     finds and reads photos and video
    scenes/        makes scenes out of those
    pool.py        scenes on disk, rendered on all cores while training runs
    supply.py      a run's pools, and the order in which they are rendered
    exposures.py   blurs whole clips, for the paper's presets and for `vsbin evaluate`
    tasks/         each stage's batches, loss and validation
    task.py        what the loop needs of a task
    augment.py     crops, flips and reverses a whole batch
    unrolled.py    runs a network's steps on a batch, as the filter runs them on a clip
    losses.py      the losses that tasks share
    loop.py        runs one task, and resumes it
    step.py        one step, which a GPU replays as a CUDA graph
    optimiser.py   Muon, Adam and AdaMax on flat buffers
"""
