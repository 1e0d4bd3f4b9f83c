"""The durable record of finished tiles and surveyed scenes, a SQLite file beside the output. See docs/formats.md."""

import json
import math
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from geoslide.common.addresses import printable
from geoslide.common.errors import GeoslideError, cause
from geoslide.common.files import remove_leftovers
from geoslide.geometry.detections import Detections, TileResult
from geoslide.geometry.sizes import SIZE
from geoslide.geometry.tiling import Window
from geoslide.models.model import OUTLINE_STRIDE
from geoslide.rasters.placing import Footprint

ROW = np.dtype([("box", "<f8", 4), ("score", "<f8"), ("class", "<i4"), ("outline_bytes", "<i4")])
MIGRATIONS = (  # from each format to the next, starting with an empty file
    """CREATE TABLE tiles (job, x0, y0, x1, y1, scene, detections, outlines, ground, UNIQUE (job, x0, y0, x1, y1));
    CREATE INDEX by_scene ON tiles (scene, job);
    CREATE TABLE outputs (digest PRIMARY KEY);""",
    """ALTER TABLE tiles ADD COLUMN cloud;
    ALTER TABLE tiles ADD COLUMN mask;
    ALTER TABLE tiles ADD COLUMN history;
    CREATE TABLE scenes (scene PRIMARY KEY, job, aoi, facts);""",
    "ALTER TABLE tiles ADD COLUMN sizes;",
)
FORMAT = len(MIGRATIONS)


@dataclass(frozen=True)
class Entry:
    """All that turns a scene's tiles into rows of an inventory, so that a survey keeps them when the scene is gone."""

    scene: str  # a hash of its path
    job: str  # the key of its tiles
    path: str  # with no secret in it
    file: str  # of its red band, likewise
    footprint: Footprint
    aoi: shapely.Geometry | None  # in working pixels
    model: str
    classes: list[str]
    threshold: float
    least_pixels: float  # the area of the smallest landslide to keep
    compared: bool = False  # with an earlier image
    keep_old: bool = False
    dem: str | None = None
    min_slope: float = 0


def record_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


class Record:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def is_empty(self) -> bool:
        return not self.database.execute("SELECT 1 FROM tiles UNION ALL SELECT 1 FROM outputs").fetchone()

    def add(self, job: str, scene: str, results: Sequence[TileResult]) -> None:
        """Also forgets what was found in another state of this scene, or with other options, unless it is in use."""
        with self.database:
            self._prune(scene, job)
            for window, found, ground, cloud, mask in results:
                outlines = [outline or b"" for outline in found.outlines]
                rows = np.empty(len(found), ROW)
                rows["box"] = found.boxes
                rows["score"] = found.scores
                rows["class"] = found.classes
                rows["outline_bytes"] = [len(outline) for outline in outlines]
                history = None if np.isnan(found.history).all() else found.history.astype("<f8").tobytes()
                packed_mask = None if mask is None else zlib.compress(mask.tobytes(), 1)
                values = (
                    job,
                    *window,
                    scene,
                    rows.tobytes(),
                    b"".join(outlines),
                    ground.wkb,
                    cloud.wkb,
                    packed_mask,
                    history,
                    found.sizes.tobytes(),
                )
                self.database.execute(f"REPLACE INTO tiles VALUES ({', '.join('?' * len(values))})", values)

    def _prune(self, scene: str, job: str) -> None:
        in_use = "SELECT job FROM scenes WHERE scene = ?1"
        self.database.execute(
            f"DELETE FROM tiles WHERE scene = ?1 AND job != ?2 AND job NOT IN ({in_use})", (scene, job)
        )

    def forget(self, job: str) -> None:
        with self.database:
            self.database.execute("DELETE FROM tiles WHERE job = ?", (job,))

    def rename(self, old_job: str, job: str, scene: str) -> None:
        """The tiles that were stored in format 1, which knew no cloud."""
        query = "UPDATE OR REPLACE tiles SET job = ?, scene = ? WHERE job = ? AND cloud IS NULL"
        with self.database:
            self.database.execute(query, (job, scene, old_job))

    def has_tiles_of(self, scene: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM tiles WHERE scene = ?", (scene,)).fetchone())

    def windows(self, job: str, with_masks: bool = False) -> set[Window]:
        """The tiles that are done. One with no data has no mask to keep."""
        query = "SELECT x0, y0, x1, y1 FROM tiles WHERE job = ? AND (NOT ? OR mask IS NOT NULL OR ground = ?)"
        return {Window(*row) for row in self.database.execute(query, (job, with_masks, shapely.Polygon().wkb))}

    def masks(self, job: str) -> Iterator[tuple[Window, np.ndarray]]:
        """One at a time."""
        query = "SELECT x0, y0, x1, y1, mask FROM tiles WHERE job = ? AND mask IS NOT NULL"
        for *corners, packed in self.database.execute(query, (job,)):
            window = Window(*corners)
            steps = np.frombuffer(zlib.decompress(packed), np.int8)
            yield window, steps.reshape(math.ceil(window.height / OUTLINE_STRIDE), -1)

    def results(self, job: str) -> list[TileResult]:
        results = []
        query = "SELECT x0, y0, x1, y1, detections, outlines, ground, cloud, history, sizes FROM tiles WHERE job = ?"
        for *window, packed, joined, ground, cloud, compared, measured in self.database.execute(query, (job,)):
            rows = np.frombuffer(packed, ROW)
            ends = [0, *rows["outline_bytes"].cumsum().tolist()]
            outlines = np.array([joined[start:end] or None for start, end in pairwise(ends)], object)
            history = np.frombuffer(compared or b"", "<f8").reshape(-1, 3)
            sizes = np.frombuffer(measured or b"", SIZE)
            found = Detections(rows["box"], rows["score"], rows["class"], outlines, history, sizes)
            results.append(
                TileResult(
                    Window(*window), found, shapely.from_wkb(ground), shapely.from_wkb(cloud) or shapely.Polygon()
                )
            )
        return sorted(results, key=lambda result: result.window)

    def entries(self) -> list[Entry]:
        """The scenes in the survey's inventory."""
        entries = []
        for scene, job, aoi, text in self.database.execute("SELECT scene, job, aoi, facts FROM scenes"):
            facts = json.loads(text)
            name, crs, transform, window, *others = facts.pop("footprint")
            footprint = Footprint(name, crs, Affine(*transform), Window(*window), *others)
            entries.append(Entry(scene, job, footprint=footprint, aoi=shapely.from_wkb(aoi), **facts))
        return entries

    def set_entries(self, entries: Iterable[Entry]) -> None:
        with self.database:
            self.database.execute("DELETE FROM scenes")
            for entry in entries:
                facts = {name: value for name, value in vars(entry).items() if name not in ("scene", "job", "aoi")}
                facts["dem"] = entry.dem and printable(entry.dem)
                facts["footprint"] = entry.footprint._replace(transform=entry.footprint.transform[:6])
                values = (entry.scene, entry.job, shapely.to_wkb(entry.aoi), json.dumps(facts))
                self.database.execute("INSERT INTO scenes VALUES (?, ?, ?, ?)", values)
                self._prune(entry.scene, entry.job)

    @property
    def outputs(self) -> set[str]:
        """Digests of what a survey wrote, and so may replace."""
        return {digest for (digest,) in self.database.execute("SELECT digest FROM outputs")}

    def change_outputs(self, add: Iterable[str], remove: Iterable[str] = ()) -> None:
        with self.database:
            self.database.executemany("DELETE FROM outputs WHERE digest = ?", [(digest,) for digest in remove])
            self.database.executemany("REPLACE INTO outputs VALUES (?)", [(digest,) for digest in add])


@contextmanager
def recording(output: Path | None, keep: bool = False) -> Iterator[Record]:
    """Holds the record's lock, which the system frees if the process dies. With no output, it is only in memory.

    The record is removed if it is empty, or if all went well and neither `keep` nor an earlier survey needs it.
    """
    path = record_path(output) if output else None
    needed = True
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=0)) as database:
            lock_and_migrate(database, path)
            record = Record(database)
            if output:
                remove_leftovers(output)
            try:
                yield record
                needed = keep or bool(record.outputs)
            finally:
                needed = needed and not record.is_empty()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise GeoslideError(
                f"Another geoslide is writing {output}. Wait for it, or choose another output."
            ) from None
        damaged = error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        advice = "Delete it to start afresh" if damaged else "Free some disk space and run the same command to carry on"
        raise GeoslideError(f"Cannot keep the progress record {path}: {cause(error)}. {advice}.") from None
    finally:
        if path and not needed:
            path.unlink(missing_ok=True)


def lock_and_migrate(database: sqlite3.Connection, path: Path | None) -> None:
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE; COMMIT")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise GeoslideError(f"{path} was written by a newer geoslide. Upgrade geoslide, or delete that file.")
    if version < FORMAT:
        database.executescript(f"BEGIN; {' '.join(MIGRATIONS[version:])} PRAGMA user_version = {FORMAT}; COMMIT")
