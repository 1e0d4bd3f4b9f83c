"""Examines whatever the record lacks of some jobs: in this process, in others, or on a Ray cluster."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from geoslide.common.errors import GeoslideError
from geoslide.common.progress import Progress, silent
from geoslide.engine import cluster, workers
from geoslide.engine.examiner import Block, Examiner
from geoslide.engine.following import tiles_to_follow
from geoslide.engine.jobs import Job
from geoslide.engine.record import Record
from geoslide.geometry import tiling
from geoslide.geometry.tiling import Window

log = logging.getLogger(__name__)
BLOCK_HEIGHT = 1500  # working pixels: one row of default tiles, or several of small ones
Runner = Examiner | workers.WorkerPool


def complete(
    jobs: Sequence[Job],
    record: Record,
    progress: Progress = silent,
    worker_count: int | None = 1,
    ray: str | None = None,
    level: int = logging.INFO,
) -> None:
    """The jobs share a model and options. A scene that fails gets its `error`, and the rest carry on."""
    blocks = blocks_left({job: job.tiles() for job in jobs}, record)
    blocks = blocks or blocks_left(tiles_to_follow(jobs, record), record)
    if not blocks:
        return
    with runner_for(jobs[0], worker_count, ray) as runner:
        scenes = f", for {len(jobs)} scenes" if len(jobs) > 1 else ""
        log.log(level, "Running %s on %s%s.", jobs[0].model.name, runner.description, scenes)
        while blocks:
            examine(blocks, {job.key: job for job in jobs}, runner, record, progress)
            blocks = blocks_left(tiles_to_follow(jobs, record), record)


def blocks_left(wanted: Mapping[Job, Iterable[Window]], record: Record) -> list[Block]:
    blocks = []
    for job, tiles in wanted.items():
        done = record.windows(job.key, job.options.keeps_masks)
        left = [] if job.error else sorted(set(tiles) - done, key=lambda tile: (tile.y0, tile.x0))
        blocks += [
            Block(job.key, job.scene, own, job.earlier, job.onlooker)
            for own in tiling.blocks(left, job.scene.grid.panel, BLOCK_HEIGHT)
        ]
    return blocks


def examine(blocks: list[Block], jobs: Mapping[str, Job], runner: Runner, record: Record, progress: Progress) -> None:
    total = sum(len(block.windows) for block in blocks)
    done = 0
    left = Counter(block.job for block in blocks)
    progress(f"0/{total} tiles", 0)
    for block, outcome in runner.examine(block for block in blocks if not jobs[block.job].error):
        job = jobs[block.job]
        left[block.job] -= 1
        if isinstance(outcome, GeoslideError):
            job.error = outcome
        else:
            record.add(job.key, job.entry.scene, outcome)
        if not left[block.job] and not job.error:
            check_unchanged(job, record)
        done += len(block.windows)
        progress(f"{done}/{total} tiles", done / total)


def check_unchanged(job: Job, record: Record) -> None:
    """Tiles from before and after a scene was rewritten must not be mixed."""
    try:
        if job.has_changed():
            raise GeoslideError(f"{job.scene.name} changed while it was being read. Once it is complete, run again.")
    except GeoslideError as error:
        job.error = error
        record.forget(job.key)


@contextmanager
def runner_for(job: Job, count: int | None, ray: str | None) -> Iterator[Runner]:
    options = replace(job.options, model=job.model.name, aoi=None)  # small, as they are sent to the workers
    if ray:
        with cluster.actors(ray, count, job.model, options) as actors, closing(workers.WorkerPool(actors)) as pool:
            yield pool
        return
    count = count or workers.default_count(options.device)
    local = (
        workers.WorkerPool(workers.processes(count, job.model, options)) if count > 1 else Examiner(job.model, options)
    )
    with closing(local):
        yield local
