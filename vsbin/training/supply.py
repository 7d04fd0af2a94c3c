"""The scenes of one run: which pools there are, and the order in which they are rendered."""

from collections.abc import Container, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from vsbin.models.checkpoint import save_checkpoint
from vsbin.models.interface import Network
from vsbin.training.pool import Pool, Pools
from vsbin.training.sources import Sources
from vsbin.training.stages import SCENE_KINDS

# There is one scene for validation for this many that are learned from.
VALIDATION_EVERY = 32
LEAST_SCENES = 3


@dataclass
class Supply:
    folder: Path
    sources: Sources
    teacher: Path | None
    scenes: int
    seed: int
    device: str
    is_exact: bool
    _pools: dict[str, Pools] = field(default_factory=dict)
    _ordered: set[str] = field(default_factory=set)

    def pools(self, kind: str) -> Pools:
        if kind not in self._pools:
            self._pools[kind] = Pools(self._pool(kind, is_validation=False), self._pool(kind, is_validation=True))
        return self._pools[kind]

    def keep_only(self, kinds: Container[str]) -> None:
        """Frees the memory of the others."""
        self._pools = {kind: pools for kind, pools in self._pools.items() if kind in kinds}

    def order(self, executor: Executor, kinds: Sequence[str], network: Network) -> None:
        """Has their missing shards rendered with this network, each pool at the pace at which it is needed."""
        kinds = [kind for kind in kinds if kind not in self._ordered]
        self._ordered.update(kinds)
        for kind in kinds:
            save_checkpoint(network, self._network(kind))
        shards: list[tuple[float, Pool, int]] = []
        for training, validation in map(self.pools, kinds):
            shards += [(number / training.shards, training, number) for number in range(training.shards)]
            # A validation reads all of its scenes, and must not hold training up.
            shards += [(0, validation, number) for number in range(validation.shards)]
        for _, pool, number in sorted(shards, key=lambda shard: shard[0]):
            pool.order(executor, number)

    def _network(self, kind: str) -> Path:
        return self.folder / kind / "network.safetensors"

    def _pool(self, kind: str, *, is_validation: bool) -> Pool:
        make, share, after = SCENE_KINDS[kind]
        sources = self.sources.part(is_held_out=is_validation)
        return Pool(
            self.folder / kind / ("validation" if is_validation else "training"),
            partial(make, self._network(kind) if after else self.teacher, sources),
            max(round(self.scenes * share / (VALIDATION_EVERY if is_validation else 1)), LEAST_SCENES),
            (self.seed, list(SCENE_KINDS).index(kind), is_validation),
            self.device,
            waits=self.is_exact,
        )
