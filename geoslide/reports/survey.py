"""A survey's report: one HTML file with its pictures inside."""

import base64
import io
from collections.abc import Mapping
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import geopandas as gpd
import jinja2
import numpy as np
from matplotlib.figure import Figure

from geoslide import __version__
from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError
from geoslide.common.options import Options
from geoslide.inventory.assembling import Inventory
from geoslide.models.model import Model
from geoslide.rasters import Scene
from geoslide.reports import figures

CHIPS = 24


def embedded(figure: Figure | None, kind: str = "png") -> str | None:
    if figure is None:
        return None
    data = io.BytesIO()
    figure.savefig(data, format=kind)
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def gallery(landslides: gpd.GeoDataFrame, scenes: Mapping[str, Scene]) -> list[dict[str, Any]]:
    """Evenly spaced from the most confident to the least, so that a reader sees where the errors begin."""
    at_hand = landslides[landslides["scene"].isin(scenes)]
    chosen = at_hand.iloc[np.linspace(0, len(at_hand) - 1, min(CHIPS, len(at_hand))).astype(int)]
    chips = []
    for name, own in chosen.groupby("scene"):
        with suppress(GeoslideError):  # a scene that has gone since costs only its chips
            drawn = figures.chip_figures(own, scenes[str(name)])
            chips += [row | {"image": embedded(figure, "jpeg")} for row, figure in zip(own.to_dict("records"), drawn)]
    return sorted(chips, key=lambda chip: chip["id"])


def options_used(model: Model, options: Options) -> dict[str, Any]:
    used = vars(options) | {"model": model.name, "confidence": model.threshold(options.confidence)}
    del used["probability"]
    used |= {name: name_of(str(used[name])) for name in ("mask", "before", "dem") if used[name]}
    if options.aoi is not None:
        used["aoi"] = name_of(options.aoi) if isinstance(options.aoi, str | Path) else "a layer"
    if options.tiling == "overlap":
        used["tile"], used["overlap"] = options.tile_size
    return {name: value for name, value in used.items() if value is not None}


def write_report(path: Path, inventory: Inventory, scenes: Mapping[str, Scene], model: Model, options: Options) -> None:
    landslides, coverage = inventory
    template = (resources.files(__package__) / "report.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        version=__version__,
        count=len(landslides),
        area_km2=landslides["area_m2"].sum() / 1e6,
        statuses=coverage.drop_duplicates("scene")["status"].value_counts().to_dict(),
        map=embedded(figures.map_figure(landslides, coverage)),
        plot=embedded(figures.frequency_area_figure(landslides["area_m2"].to_numpy())),
        chips=gallery(landslides, scenes),
        card=model.card,
        options=options_used(model, options),
        **landslides.attrs,
    )
    path.write_text(page, "utf-8")


def write_map(path: Path, inventory: Inventory) -> None:
    figures.map_figure(*inventory).savefig(path, dpi=150)
