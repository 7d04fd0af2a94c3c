"""The plan for some source frames, whose properties may ask for other deblurring than the arguments do."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

import vapoursynth as vs

from vsbin.backends.cache import cached_plan
from vsbin.filter.options import Deblurring
from vsbin.filter.planes import coding_of
from vsbin.models.catalogue import Model
from vsbin.stream.merge import merged
from vsbin.stream.plan import Job, Plan
from vsbin.stream.source import Coding


def clip_job(clip: vs.VideoNode, *, halfway_only: bool = True, is_exposed: bool = False) -> Job:
    """For frames with no alpha and no tags."""
    coding = coding_of(clip.format, is_exposed=is_exposed)
    return Job(halfway_only=halfway_only and not is_exposed, shorter_side=min(clip.width, clip.height), coding=coding)


class Plans:
    def __init__(self, model: Model, job: Job, usual: Deblurring) -> None:
        """`job` says all but how to deblur."""
        self._model, self._job = model, job
        self._made: dict[frozenset[Job], Plan] = {}
        self.usual = self.serving({usual}, job.coding)

    def serving(self, deblurrings: set[Deblurring], coding: Coding | None) -> Plan:
        """The same object each time, for frames that ask for the same steps. The model may refuse."""
        jobs = frozenset(_job_for(self._job._replace(coding=coding), deblurring) for deblurring in deblurrings)
        if jobs not in self._made:
            # Deblurring a frame also runs steps at its neighbours, which may not ask for any.
            needed = jobs | {job._replace(deblur=True) for job in jobs} if len(jobs) > 1 else jobs
            plans = {_setting_for(job): cached_plan(self._model, job) for job in sorted(needed)}
            self._made.setdefault(jobs, merged(plans))
        return self._made[jobs]


@lru_cache(maxsize=256)
def settings_of(deblurring: Deblurring) -> Mapping[str, float]:
    """A source frame's settings. One is 1 to name its job, and those that name other jobs read as 0."""
    settings = {"shutter": (deblurring.shutter or 0) / 360, "deblur": deblurring.share}
    return Counter(settings | {_setting_for(_job_for(Job(), deblurring)): 1})


def _job_for(job: Job, deblurring: Deblurring) -> Job:
    shutter, share = deblurring
    return job._replace(deblur=share > 0, in_part=0 < share < 1, shutter_given=shutter is not None)


def _setting_for(job: Job) -> str:
    share = "some" if job.in_part else "all" if job.deblur else "none"
    return f"removes {share} of {'a given' if job.shutter_given else 'an estimated'} shutter"
