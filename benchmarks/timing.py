"""Times work in a process of its own, so that peak memory is that work's alone."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

WARM = """
import json, sys, time, geoslide
call, source, options = json.loads(sys.argv[1])
seconds = []
for _ in range(4):
    start = time.perf_counter()
    found = getattr(geoslide, call)(source, **options)
    seconds.append(time.perf_counter() - start)
print(json.dumps([sorted(seconds[1:])[1], len(found)]))
"""


def whole(*arguments):
    """Seconds, peak GB and what it printed."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        raise SystemExit(printed)
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, printed


def command(*arguments, runs=1):
    """The median run of a geoslide command."""
    return sorted(whole(Path(sys.executable).with_name("geoslide"), *arguments) for _ in range(runs))[runs // 2]


def warm(call, source, **options):
    """Median seconds of three library calls after a first, and the landslides found."""
    return json.loads(
        whole(sys.executable, "-c", WARM, json.dumps([call, source, options], default=str))[2].splitlines()[-1]
    )


def row(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
