"""`geoslide.evaluate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import geopandas as gpd

from geoslide.common.addresses import is_remote
from geoslide.common.errors import GeoslideError, UsageError
from geoslide.common.files import PathLike, check_not_inputs, optional_output, replacing
from geoslide.common.options import MIN_SLOPE, Bands, Crs, Geometry, Options, Precision, Resolution, Tiling
from geoslide.common.progress import Progress, reporting
from geoslide.datasets import load_examples, to_judge_on
from geoslide.evaluation.cases import Case, run_model
from geoslide.evaluation.layers import compare_layers
from geoslide.evaluation.matching import with_compared_classes, without_excused
from geoslide.evaluation.scores import score
from geoslide.inventory import writing
from geoslide.models.model import load_model
from geoslide.rasters.finding import is_raster
from geoslide.vectors import reading
from geoslide.vectors.files import SUFFIXES
from geoslide.vectors.reading import Layer


def evaluate(
    source: PathLike | gpd.GeoDataFrame,
    *,
    truth: Layer | None = None,
    plot: PathLike | None = None,
    matches: PathLike | None = None,
    model: PathLike = "default",
    confidence: float | None = None,
    geometry: Geometry = "box",
    min_area: float | None = None,
    before: PathLike | None = None,
    keep_old: bool = False,
    dem: PathLike | None = None,
    min_slope: float = MIN_SLOPE,
    thorough: bool = False,
    aoi: Layer | None = None,
    resolution: Resolution | None = None,
    bands: Bands | None = None,
    crs: Crs | None = None,
    pixel_size: float | None = None,
    mask: PathLike | None = None,
    tiling: Tiling = "overlap",
    tile: int | None = None,
    overlap: int | None = None,
    device: str = "auto",
    precision: Precision = "auto",
    overwrite: bool = False,
    quiet: bool = True,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Scores a layer of detections against `truth`, or a model on a data set. The keywords are the command's."""
    options = Options.among(locals())
    picture = optional_output(plot, [".png"], overwrite)
    layer = optional_output(matches, writing.DRIVERS, overwrite)
    check_not_inputs([picture, layer], [reading.file_at_risk(each, ["matches"]) for each in (source, truth, aoi)])

    if is_layer(source, truth):
        if truth is None:
            raise UsageError("Give the inventory to compare these detections with, as --truth inventory.shp.")
        if before or dem:
            raise UsageError("--before and --dem apply as a model runs. Give the scene, or use them with detect.")
        cases = [compare_layers(source, truth, aoi)]
        threshold = confidence or 0.0
    else:
        loaded = load_model(model)
        examples = load_examples([source], options, loaded.card.scale, truth, aoi)
        check_not_inputs([picture, layer], [file for example in examples for file in example.files])
        examples = to_judge_on(examples)
        if layer:
            check_matches(layer, [example.scene.crs for example in examples])
        with reporting(progress, quiet) as report_progress:
            cases = run_model(examples, loaded, options, report_progress)
        threshold = loaded.threshold(confidence)

    cases = [without_excused(case) for case in with_compared_classes(cases)]
    scores = score(cases, threshold)
    sources = sorted({case.source for case in cases})
    if len(sources) > 1:
        by_source = {name: [case for case in cases if case.source == name] for name in sources}
        scores["by_source"] = {name: score(own, threshold) for name, own in by_source.items()}
    if picture or layer:
        write_outputs(cases, threshold, picture, layer, overwrite)
    return scores


def is_layer(source: PathLike | gpd.GeoDataFrame, truth: Layer | None) -> bool:
    """JSON may be detections, COCO labels or a STAC item; and a GeoPackage may hold imagery."""
    if isinstance(source, gpd.GeoDataFrame):
        return True
    path = Path(str(source).partition("|")[0])
    suffix = path.suffix.lower()
    if suffix in (".json", ".geojson") and (
        is_remote(str(source)) or (path.is_file() and b'"stac_version"' in path.read_bytes())
    ):
        return False
    if suffix == ".gpkg" and "|" not in str(source) and is_raster(path):
        return False
    return suffix in SUFFIXES or (suffix == ".json" and truth is not None)


def check_matches(path: Path, crss: list[str | None]) -> None:
    if any(crss) and not all(crss):
        raise GeoslideError("One layer cannot hold both photos' and scenes' matches. Evaluate them apart.")
    writing.check_format(path, all(crss))


def write_outputs(
    cases: list[Case], threshold: float, plot: Path | None, matches: Path | None, overwrite: bool
) -> None:
    from geoslide.evaluation import outputs  # matplotlib takes a while to load

    with ExitStack() as stack:
        if plot:
            outputs.draw_plot(stack.enter_context(replacing(plot, overwrite)), cases)
        if matches:
            check_matches(matches, [case.crs for case in cases])
            writing.write(matches, {"matches": outputs.matches_layer(cases, threshold)}, "outline", overwrite)
