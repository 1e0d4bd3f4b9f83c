"""Progress and cancelling. Long work calls a `Progress` now and then, which may raise `Cancelled` to stop it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, float], None]  # what is going on, and the share of the work that is done
STYLE = "{percentage:3.0f}% |{bar}| {desc}, {remaining} left"


def silent(status: str, share: float) -> None:
    """The `Progress` that shows nothing."""


@contextmanager
def reporting(progress: Progress | None, quiet: bool) -> Iterator[Progress]:
    """The caller's own function, or else a bar on stderr unless `quiet`."""
    if progress or quiet:
        yield progress or silent
        return
    from tqdm import tqdm

    bar = None

    def show(status: str, share: float) -> None:
        nonlocal bar
        if bar is None:
            interval = 0.2 if sys.stderr.isatty() else 10
            bar = tqdm(total=1, initial=share, desc=status, leave=False, bar_format=STYLE, mininterval=interval)
        bar.set_description_str(status, refresh=False)
        bar.update(share - bar.n)

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()
