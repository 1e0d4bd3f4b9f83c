"""The durable record of finished tiles, a SQLite file beside the output. See docs/formats.md."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely

from geoslide.detections import Detections, Finding
from geoslide.errors import GeoslideError, cause
from geoslide.files import remove_leftovers
from geoslide.tiling import Window

FORMAT = 1
ROW = np.dtype([("box", "<f8", 4), ("score", "<f8"), ("class", "<i4"), ("outline_bytes", "<i4")])
SCHEMA = f"""
    BEGIN;
    CREATE TABLE tiles (job, x0, y0, x1, y1, scene, detections, outlines, ground, UNIQUE (job, x0, y0, x1, y1));
    CREATE INDEX by_scene ON tiles (scene, job);
    CREATE TABLE outputs (digest PRIMARY KEY);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


def record_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


class Record:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def is_empty(self) -> bool:
        return not self.database.execute("SELECT 1 FROM tiles UNION ALL SELECT 1 FROM outputs").fetchone()

    def add(self, job: str, scene: str, findings: Sequence[Finding]) -> None:
        """Also forgets what was found in an earlier state of this scene, or with other options."""
        with self.database:
            self.database.execute("DELETE FROM tiles WHERE scene = ? AND job != ?", (scene, job))
            for window, found, ground in findings:
                outlines, rows = [outline or b"" for outline in found.outlines], np.empty(len(found), ROW)
                for name, values in zip(
                    ROW.names or (), (found.boxes, found.scores, found.classes, list(map(len, outlines)))
                ):
                    rows[name] = values
                values = (job, *window, scene, rows.tobytes(), b"".join(outlines), ground.wkb)
                self.database.execute("REPLACE INTO tiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def windows(self, job: str) -> set[Window]:
        return {Window(*row) for row in self.database.execute("SELECT x0, y0, x1, y1 FROM tiles WHERE job = ?", (job,))}

    def findings(self, job: str) -> list[Finding]:
        findings = []
        query = "SELECT x0, y0, x1, y1, detections, outlines, ground FROM tiles WHERE job = ? ORDER BY 1, 2, 3, 4"
        for *window, packed, joined, ground in self.database.execute(query, (job,)):
            rows = np.frombuffer(packed, ROW)
            ends = [0, *rows["outline_bytes"].cumsum().tolist()]
            outlines = np.array([joined[start:end] or None for start, end in pairwise(ends)], object)
            found = Detections(rows["box"], rows["score"], rows["class"], outlines)
            findings.append(Finding(Window(*window), found, shapely.from_wkb(ground)))
        return findings

    @property
    def outputs(self) -> set[str]:
        """Digests of the inventories that a survey wrote, and so may replace."""
        return {digest for (digest,) in self.database.execute("SELECT digest FROM outputs")}

    def add_outputs(self, digests: Iterable[str]) -> None:
        with self.database:
            self.database.executemany("REPLACE INTO outputs VALUES (?)", [(digest,) for digest in digests])


@contextmanager
def recording(output: Path | None, keep: bool = False) -> Iterator[Record]:
    """Holds the record's lock, which the system frees if the process dies. With no output, it is only in memory.

    The record is removed if it is empty, or if all went well and neither `keep` nor an earlier survey needs it.
    """
    path, needed = record_path(output) if output else None, True
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=0)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE; COMMIT"
            )
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise GeoslideError(f"{path} was written by a newer geoslide. Upgrade geoslide, or delete that file.")
            if not version:
                database.executescript(SCHEMA)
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
