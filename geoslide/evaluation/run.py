"""`geoslide.evaluate`."""

from pathlib import Path
from typing import Any

import geopandas as gpd

from geoslide.datasets import load_examples
from geoslide.errors import GeoslideError, UsageError
from geoslide.evaluation.cases import compare_layers, run_model
from geoslide.evaluation.matching import with_compared_classes
from geoslide.evaluation.scores import score
from geoslide.files import PathLike, check_writable
from geoslide.inference.model import load_model
from geoslide.inventory import reading, writing
from geoslide.options import Options


def evaluate(
    source: PathLike | gpd.GeoDataFrame,
    *,
    truth: reading.Layer | None = None,
    plot: PathLike | None = None,
    matches: PathLike | None = None,
    overwrite: bool = False,
    quiet: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Scores a layer of detections against `truth`, or a model on a data set. `options` are detect's."""
    settings = Options(**options)
    for path, suffixes in ((plot, (".png",)), (matches, writing.DRIVERS)):
        if path:
            check_writable(Path(path), suffixes, overwrite)
    suffix = Path(reading.label(source).partition("|")[0]).suffix.lower()
    if isinstance(source, gpd.GeoDataFrame) or suffix in reading.SUFFIXES or (suffix == ".json" and truth is not None):
        if truth is None:
            raise UsageError("Give the inventory to compare these detections with, as --truth inventory.shp.")
        cases, threshold = [compare_layers(source, truth, settings.aoi)], settings.confidence or 0.0
    else:
        model = load_model(settings.model)
        examples = load_examples([source], settings, model.card.resolution, truth, settings.aoi)
        if matches and len({example.scene.crs is None for example in examples}) > 1:
            raise GeoslideError("One layer cannot hold both photos' and scenes' matches. Evaluate them apart.")
        if matches:
            writing.check_format(Path(matches), examples[0].scene.crs)
        cases, threshold = run_model(examples, model, settings, quiet), model.threshold(settings.confidence)

    cases = with_compared_classes(cases)
    scores = score(cases, threshold)
    if len(sources := sorted({case.source for case in cases})) > 1:
        scores["by_source"] = {
            name: score([case for case in cases if case.source == name], threshold) for name in sources
        }
    if plot or matches:
        from geoslide.evaluation import outputs  # matplotlib takes a while to load

        if matches:
            writing.check_format(Path(matches), cases[0].crs)
            writing.write(Path(matches), {"matches": outputs.matches_layer(cases, threshold)}, "outline")
        if plot:
            outputs.draw_plot(Path(plot), cases)
    return scores
