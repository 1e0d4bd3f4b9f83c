"""Many kinds of job, each beside what its decoding and its network alone need."""

from floors import decoding, network
from timing import command, flags_of, heading, row

from geoslide.models.model import load_model
from geoslide.models.session import Session


def run(scenes, side=7000):
    crowded = scenes.mirrored(side)
    jobs = [
        ("Crowded, GeoJSON", crowded, "geojson", {}),
        ("Outlines, GeoJSON", crowded, "geojson", {"geometry": "outline"}),
        ("Outlines, shapefile", crowded, "shp", {"geometry": "outline"}),
        ("Outlines, KMZ", crowded, "kmz", {"geometry": "outline"}),
        ("GeoPackage and preview", crowded, "gpkg", {"preview": scenes.work / "look.png"}),
        ("Cross-cut", crowded, "gpkg", {"tiling": "crosscut"}),
        ("The default model", crowded, "gpkg", {"model": "default"}),
        ("lp-yolo", crowded, "gpkg", {"model": "lp-yolo"}),
        ("yolox-pro-nano", crowded, "gpkg", {"model": "yolox-pro-nano"}),
        ("Confidence 0.02", crowded, "gpkg", {"confidence": 0.02}),
        *((kind, scenes.saved_as(kind, side), "gpkg", {}) for kind in ("striped", "uint16", "jp2", "vrt")),
        ("Mostly empty", scenes.mirrored(side, source="jiuzhaigou"), "gpkg", {}),
        ("No landslides", scenes.mirrored(side, source="namie_no_landslides"), "gpkg", {}),
    ]
    heading(
        f"Kinds of job: {side} px square at 1 m, with yolox-pro-s",
        "",
        "Command, s",
        "Decoding + network, s",
        "Ratio",
        "Peak GB",
    )
    for name, path, suffix, own in jobs:
        options = {"model": "yolox-pro-s"} | own
        Session(load_model(options["model"]))  # a model's first run derives its graphs
        seconds, memory, _ = command(
            "detect", path, "-o", scenes.work / f"out.{suffix}", "--overwrite", *flags_of(options)
        )
        floor = decoding(path) + network(path, **{key: value for key, value in options.items() if key != "preview"})
        row(name, seconds, floor, seconds / floor, memory)
