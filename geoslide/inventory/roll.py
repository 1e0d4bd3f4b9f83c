"""Which scenes a survey's inventory holds after a run, and under what names."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from geoslide.common.errors import some_of
from geoslide.engine.jobs import Job, scene_hash
from geoslide.engine.record import Entry
from geoslide.inventory.coverage import Failure
from geoslide.inventory.earlier import still_wanted
from geoslide.rasters.listing import absolute, unique_names

log = logging.getLogger(__name__)


class Roll:
    """Scenes that were not named stay, unless `overwrite`. One that fails keeps the rows of its last good run."""

    def __init__(
        self,
        jobs: Sequence[Job],
        unopened: Mapping[str, str],
        earlier: Sequence[Entry],
        unrecorded: set[str],
        overwrite: bool,
    ) -> None:
        done = [job.entry for job in jobs if not job.error]
        failed = {job.entry.scene: (job.entry.path, str(job.error), job.entry.footprint) for job in jobs if job.error}
        unreadable = {scene_hash(absolute(path)): (path, cause, None) for path, cause in unopened.items()}
        troubles = failed | unreadable
        others = still_wanted(earlier, done)
        kept = [entry for entry in others if not overwrite or entry.scene in troubles]
        self.unrecorded = set() if overwrite else unrecorded
        self.dropped = sorted({entry.footprint.name for entry in others} - {entry.footprint.name for entry in kept})
        self.dropped += sorted(unrecorded - self.unrecorded)

        paths = {scene: path for scene, (path, _, _) in troubles.items()}
        paths |= {entry.scene: entry.path for entry in (*kept, *done)}
        in_order = sorted(paths, key=lambda scene: (paths[scene], scene))
        names = dict(zip(in_order, unique_names([paths[scene] for scene in in_order], self.unrecorded)))
        named = [
            replace(entry, footprint=entry.footprint._replace(name=names[entry.scene])) for entry in (*kept, *done)
        ]
        self.entries = sorted(named, key=lambda entry: entry.footprint.name)
        self.causes = dict(sorted((names[scene], cause) for scene, (_, cause, _) in troubles.items()))
        with_rows = {entry.scene for entry in kept}
        self.failures = [
            Failure(names[scene], cause, footprint and footprint._replace(name=names[scene]))
            for scene, (_, cause, footprint) in troubles.items()
            if scene not in with_rows
        ]
        self.kept_count = len(with_rows - set(troubles)) + len(self.unrecorded)

    def tell(self) -> None:
        if self.kept_count:
            log.info("Kept the rows of %d earlier scene%s.", self.kept_count, "s" * (self.kept_count > 1))
        if self.dropped:
            log.warning("Dropped from the inventory, as not named: %s.", some_of(self.dropped))
        for name, cause in self.causes.items():
            log.warning("Failed: %s: %s", name, cause)
