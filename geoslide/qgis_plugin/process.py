"""Runs geoslide as another process."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsSettings
from qgis.PyQt.QtCore import Qt

INSTALLED = json.loads(Path(__file__).with_name("installed.json").read_text("utf-8"))  # by `geoslide plugin`
SETTING = "geoslide/program"
QGIS_OWN = ("PYTHON", "PROJ_", "GDAL_", "OGR_", "GEOTIFF_", "QT_")  # they would lead to QGIS's libraries and data
MOVED = (
    "geoslide is no longer at {}. Show where it is with Plugins > geoslide > Locate geoslide, "
    "or run `geoslide plugin --install` again."
)


def program() -> list[str]:
    located = QgsSettings().value(SETTING, "")
    if Path(located).is_file():
        return [located]
    if not Path(INSTALLED["python"]).is_file():
        raise QgsProcessingException(MOVED.format(located or INSTALLED["python"]))
    return [INSTALLED["python"], "-P", "-m", "geoslide"]


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(QGIS_OWN)}
    return kept | {"PYTHONUTF8": "1"}


def run(arguments: list[str], feedback: Any) -> str:
    """Returns what it printed as its result. Cancelling ends it as Ctrl-C would."""
    command = program()
    with tempfile.TemporaryFile() as result:
        try:
            process = subprocess.Popen(
                [*command, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=result,
                stderr=subprocess.PIPE,
                env=environment(),
                encoding="utf-8",
                errors="replace",
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError:
            raise QgsProcessingException(MOVED.format(command[0])) from None
        with process:
            last = follow(process, feedback)
        if process.returncode == 0:
            result.seek(0)
            return result.read().decode()
    if feedback.isCanceled():
        raise QgsProcessingException("Stopped. Run it again to carry on.")
    if "No module named" in last and "geoslide" in last.partition("No module named")[2]:
        raise QgsProcessingException(MOVED.format(command[0]))
    raise QgsProcessingException(last.removeprefix("Error: ") or "geoslide was ended. Run it again to carry on.")


def follow(process: subprocess.Popen[str], feedback: Any) -> str:
    """Passes on its progress and messages, and returns the last of those."""

    def stop() -> None:
        process.terminate()

    feedback.canceled.connect(stop, Qt.ConnectionType.DirectConnection)  # this thread is busy reading
    if feedback.isCanceled():
        stop()
    last = ""
    for line in filter(None, map(str.strip, process.stderr or ())):
        if line.startswith("Progress: "):
            feedback.setProgress(100 * float(line.split()[1]))
            continue
        last = line
        if not line.startswith(("Error: ", "Usage: ", "Try ")):
            feedback.pushInfo(line)
    feedback.canceled.disconnect(stop)
    return last
