"""The report: one HTML file with its map, pictures and scripts inside, which fetches nothing."""

import base64
import io
from importlib import resources
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
import pandas as pd
import shapely
from matplotlib.figure import Figure

from geoslide import __version__
from geoslide.common.addresses import name_of
from geoslide.common.errors import some_of
from geoslide.common.words import area, counted, distance
from geoslide.geometry import geodesy
from geoslide.inventory.exposure import as_csv
from geoslide.models.model import SHIPPED, load_model
from geoslide.reports import figures, map_data
from geoslide.reports.backdrop import NO_DATA, Imagery, as_jpeg
from geoslide.reports.findings import Findings, Sources

CHIPS = 12
ROWS = 30  # of each exposed layer
SHADES = ("#fff3b0", "#fec44f", "#f8821e", "#d7301f", "#7f0000")


def write_page(path: Path, findings: Findings, sources: Sources) -> None:
    def packaged(name: str) -> str:
        return (resources.files(__package__) / name).read_text("utf-8")

    landslides, rejected, are_boxes = findings.reviewed
    shade = shades(findings)
    breaks = class_breaks(shade)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"area": area, "counted": counted, "distance": distance}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.from_string(packaged("report.html")).render(
        packaged=packaged,
        version=__version__,
        count=len(landslides),
        area_m2=landslides["area_m2"].sum(),
        largest=landslides["area_m2"].fillna(0).max(),
        kept=int((landslides["review"] != "").sum()),
        rejected=rejected,
        are_boxes=are_boxes,
        changes=landslides["change"][landslides["change"] != ""].value_counts().to_dict(),
        examined_m2=None if findings.examined is None else findings.examined.area,
        share=share_covered(findings),
        cloud_m2=findings.cloud.area,
        cell=findings.cell,
        worst=worst_cell(findings, shade),
        within=sources.within,
        layers=exposed_layers(findings),
        csv=findings.exposed is not None and base64.b64encode(as_csv(findings.exposed)).decode(),
        legend=list(zip(SHADES, breaks, [*breaks[1:], None])),
        data=map_contents(findings, shade) | {"breaks": breaks, "shades": SHADES},
        chips=chips(findings, sources),
        frequency_area=embedded(figures.frequency_area_figure(landslides["area_m2"].to_numpy())),
        terrain=embedded(
            figures.terrain_figure(landslides["slope_deg"].to_numpy(), landslides["aspect_deg"].to_numpy())
        ),
        facts=facts(findings, sources),
        failed=[] if sources.coverage is None else sources.coverage.query("status == 'failed'").to_dict("records"),
    )
    path.write_text(page, "utf-8")


def embedded(figure: Figure | None) -> str | None:
    if figure is None:
        return None
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"


def share_covered(findings: Findings) -> float | None:
    """In percent, of the examined ground and of any landslides outside it."""
    if not findings.examined:
        return None
    shapes = findings.reviewed.landslides.geometry.to_numpy()
    beyond = shapely.difference(shapes[~shapely.covers(findings.examined, shapes)], findings.examined)
    return float(100 * findings.density["area_m2"].sum() / (findings.examined.area + shapely.area(beyond).sum()))


def shades(findings: Findings) -> pd.Series:
    """Where the examined ground is not known, a cell is coloured by the share of all of it."""
    cells = findings.density
    return cells["percent"] if findings.examined is not None else 100 * cells["area_m2"] / findings.cell**2


def class_breaks(shade: pd.Series) -> list[float]:
    """Even, round steps up to nearly the highest, so that the worst part stands out."""
    top = shade[shade > 0].quantile(0.98) if (shade > 0).any() else 1
    power = 10 ** np.floor(np.log10(top / len(SHADES)))
    step = max(
        factor * power for factor in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8) if factor * power <= 1.01 * top / len(SHADES)
    )
    return [float(f"{k * step:.3g}") for k in range(len(SHADES))]


def worst_cell(findings: Findings, shade: pd.Series) -> dict[str, float] | None:
    """By area, as a sliver of a cell can be all landslide."""
    cells = findings.density
    if not (cells["area_m2"] > 0).any():
        return None
    worst = cells["area_m2"].idxmax()
    lon, lat = geodesy.transformer(cells.crs.srs, geodesy.WGS84).transform(*cells.geometry[worst].centroid.coords[0])
    return {"lon": lon, "lat": lat, "percent": shade[worst]}


def exposed_layers(findings: Findings) -> list[dict[str, Any]]:
    layers = []
    for name, own in findings.exposed.groupby("layer", sort=False) if findings.exposed is not None else ():
        hit = own[own["count"].fillna(0) > 0]
        totals = {"length_m": hit["length_m"].sum(), "area_m2": hit["area_m2"].sum()}
        counts = {"features": len(own), "hit": len(hit), "unknown": int(own["count"].isna().sum())}
        rows = hit[:ROWS].drop(columns="geometry").fillna(0).to_dict("records")
        layers.append({"name": name, "rows": rows, **totals, **counts})
    return layers


def map_contents(findings: Findings, shade: pd.Series) -> dict[str, Any]:
    origin = findings.bounds[:2]
    frame = shapely.box(*findings.bounds)
    landslides = findings.reviewed.landslides
    contents: dict[str, Any] = {
        "size": (findings.bounds[2:] - origin).tolist(),
        "step": map_data.STEP,
        "cell": findings.cell,
        "landslides": map_data.landslide_data(landslides, origin),
        "density": map_data.density_data(findings.density, shade, origin),
    }
    if findings.examined is not None:
        (contents["unknown"],) = map_data.packed(np.array([frame.difference(findings.examined)]), origin)
    if findings.exposed is not None:
        contents["exposed"] = map_data.exposed_data(findings.exposed, frame, origin)
    if findings.backdrop:
        rgb, valid, _ = findings.backdrop.pixels
        contents["image"] = as_jpeg(cv2.copyTo(rgb, valid.view(np.uint8), np.full_like(rgb, NO_DATA)))
        contents["imageBounds"] = (findings.backdrop.bounds - np.tile(origin, 2)).tolist()
    return contents


def chips(findings: Findings, sources: Sources) -> list[dict[str, Any]]:
    landslides = findings.reviewed.landslides
    before = Imagery(sources.before, landslides.crs.srs) if sources.before else None
    imagery = {date: own for date, own in (("before", before), ("after", findings.imagery)) if own}
    largest = landslides.dropna(subset="area_m2").nlargest(CHIPS, "area_m2")
    result = []
    for name, size, shape in zip(map_data.names_of(largest), largest["area_m2"], largest.geometry):
        images = {date: own.chip(shape) for date, own in imagery.items()}
        if any(images.values()):
            result.append({"name": name, "area_m2": size, "images": images})
    return result


def facts(findings: Findings, sources: Sources) -> dict[str, str]:
    """What a publication needs."""
    landslides = findings.reviewed.landslides

    def listed(field: str) -> list[str]:
        return sorted(set(landslides[field]) - {""})

    def described(deliveries: Any) -> str:
        notes = [(name_of(each.path), f"{each.pixel_m:.3g} m", each.date or "date unknown") for each in deliveries]
        return some_of(["{} ({}, {})".format(*note) for note in notes], 20)

    rows = {
        "Imagery": described(sources.imagery) or some_of(listed("scene"), 20) or "Not stated",
        "Earlier imagery": described(sources.before),
        "Dates": some_of(sorted({*listed("date"), *(each.date for each in sources.imagery if each.date)}))
        or "Not stated",
        "Model": some_of(listed("model")),
        **{f"About {name}": load_model(name).card.credits for name in listed("model") if name in SHIPPED},
        "Measured in": landslides.crs.name.replace("unknown", "a Lambert equal-area plane about the landslides"),
        "Options": ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in sources.settings.items()),
    }
    return {name: text for name, text in rows.items() if text}
