"""A survey's report: one HTML file with its pictures inside."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import geopandas as gpd
import jinja2
import numpy as np
from matplotlib.figure import Figure

from geoslide import __version__
from geoslide.errors import GeoslideError
from geoslide.files import replacing
from geoslide.inference.model import Model
from geoslide.options import Options
from geoslide.pipeline import Job
from geoslide.surveying import figures

CHIPS = 24


def embedded(figure: Figure | None, kind: str = "png") -> str | None:
    if figure is None:
        return None
    figure.savefig(data := io.BytesIO(), format=kind)
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def gallery(landslides: gpd.GeoDataFrame, jobs: Sequence[Job]) -> list[dict[str, Any]]:
    """Evenly spaced from the most confident to the least, so that a reader sees where the errors begin."""
    chosen = landslides.iloc[np.linspace(0, len(landslides) - 1, min(CHIPS, len(landslides))).astype(int)]
    scenes, chips = {job.scene.name: job.scene for job in jobs}, []
    for name, own in chosen.groupby("scene"):
        with suppress(GeoslideError):  # a scene that has gone since costs only its chips
            drawn = figures.chip_figures(own, scenes[str(name)])
            chips += [row | {"image": embedded(figure, "jpeg")} for row, figure in zip(own.to_dict("records"), drawn)]
    return sorted(chips, key=lambda chip: chip["id"])


def write_report(
    path: Path,
    landslides: gpd.GeoDataFrame,
    coverage: gpd.GeoDataFrame,
    jobs: Sequence[Job],
    model: Model,
    options: Options,
) -> None:
    used = vars(options) | {
        "model": model.name,
        "confidence": model.threshold(options.confidence),
        "aoi": Path(options.aoi).name
        if isinstance(options.aoi, str | Path)
        else None
        if options.aoi is None
        else "a layer",
        **(dict(zip(("tile", "overlap"), options.tile_size)) if options.tiling == "overlap" else {}),
    }
    page = jinja2.Template((resources.files(__package__) / "report.html").read_text("utf-8"), autoescape=True).render(
        version=__version__,
        count=len(landslides),
        area_km2=landslides["area_m2"].sum() / 1e6,
        statuses=coverage["status"].value_counts().to_dict(),
        map=embedded(figures.map_figure(landslides, coverage)),
        plot=embedded(figures.frequency_area_figure(landslides["area_m2"].to_numpy())),
        chips=gallery(landslides, jobs),
        card=model.card,
        options={name: value for name, value in used.items() if value is not None},
        **landslides.attrs,
    )
    with replacing(path) as staged:
        staged.write_text(page, "utf-8")


def write_map(path: Path, landslides: gpd.GeoDataFrame, coverage: gpd.GeoDataFrame) -> None:
    with replacing(path) as staged:
        figures.map_figure(landslides, coverage).savefig(staged, dpi=150)
