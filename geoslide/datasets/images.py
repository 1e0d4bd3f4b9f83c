"""Finding the image that a label file names."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from geoslide.common.errors import GeoslideError, some_of
from geoslide.datasets.splits import split_in
from geoslide.rasters.finding import files_in

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's


class Images:
    """Those around a label file. Tools record paths on machines of their own, so a name need only point to one."""

    def __init__(self, label_file: Path) -> None:
        self.file = label_file.absolute()
        in_own_folder = re.fullmatch("(coco.?)?(ann(otation)?|label|json)s?", self.file.parent.name, re.IGNORECASE)
        self.root = self.file.parent.parent if in_own_folder else self.file.parent

    @cached_property
    def by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for file in files_in(self.root):
            found[UPLOAD_PREFIX.sub("", file.name.lower())].append(file)
        return found

    def find(self, name: str) -> Path:
        name = name.replace("\\", "/")
        here = self.file.parent
        for folder in (here, here / "images", here.parent, here.parent / "images"):
            if (folder / name).is_file():
                return folder / name
        parts = unquote(name).lower().rpartition("?d=")[2].split("/")
        candidates = self.by_name.get(UPLOAD_PREFIX.sub("", parts[-1]), [])
        if not candidates:
            raise GeoslideError(f"{self.file.name} names the image {name}, which is not in {self.root}. Put it there.")
        fits = {file: self.fit(file, parts) for file in candidates}
        best = [file for file in candidates if fits[file] == max(fits.values())]
        if len(best) > 1:
            listed = some_of([str(file.relative_to(self.root)) for file in best])
            raise GeoslideError(f"{self.file.name} names the image {name}, which may be {listed}. Keep only one.")
        return best[0]

    def fit(self, file: Path, parts: list[str]) -> tuple[int, bool, bool]:
        """How much of the path agrees from its end; whether the split does; and whether it lies among images."""
        own = [part.lower() for part in file.relative_to(self.root).parts]
        agreeing = next(
            (k for k, (a, b) in enumerate(zip(own[::-1], parts[::-1])) if a != b), min(len(own), len(parts))
        )
        same_split = split_in(own[:-1]) == split_in([self.file.stem])
        return agreeing, same_split, not any(re.search("mask|label|segment|visual|overlay", part) for part in own[:-1])
