"""Times work in a process of its own, so that peak memory is that work's alone."""

import json
import subprocess
import sys
import time
from pathlib import Path

WARM = """
import json, sys, time, geoslide
call, source, runs, options = json.loads(sys.argv[1])
seconds = []
for _ in range(1 + runs):
    start = time.perf_counter()
    found = getattr(geoslide, call)(source, **options)
    seconds.append(time.perf_counter() - start)
print(json.dumps([sorted(seconds[1:])[runs // 2], len(found)]))
"""


# A child's peak memory starts from its parent's, so a small launcher stands between.
LAUNCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def whole(*arguments):
    """Seconds, peak GB and what it printed."""
    launcher = [sys.executable, "-c", LAUNCH, *map(str, arguments)]
    done = subprocess.run(launcher, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SystemExit(done.stdout)
    printed, _, figures = done.stdout.rstrip().rpartition("\n")
    return *map(float, figures.split()), printed


def command(*arguments, runs=1):
    """The median run of a geoslide command."""
    return sorted(whole(Path(sys.executable).with_name("geoslide"), *arguments) for _ in range(runs))[runs // 2]


def flags_of(options):
    return [word for key, value in options.items() for word in (f"--{key}", value)]


def warm(call, source, runs=3, **options):
    """Median seconds of some library calls after a first, and the landslides found."""
    return json.loads(
        whole(sys.executable, "-c", WARM, json.dumps([call, source, runs, options], default=str))[2].splitlines()[-1]
    )


def row(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
