import os
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
from affine import Affine
from made import CRS, assert_finds, assert_refused, coverage, in_pixels, marked, on_map, run, save, sheet
from real import cut_into_sheets, warped

import geoslide


@pytest.mark.parametrize(("overlap", "crs"), [(0, CRS), (120, CRS), (0, "EPSG:32647"), (120, "EPSG:4326")])
@pytest.mark.parametrize("geometry", ["box", "outline"])
@pytest.mark.slow
def test_sheets_give_each_landslide_once(scene, scars, tmp_path, overlap, crs, geometry):
    model = "yolox-pro-s"  # the default doubts one of the drawn scars
    found = geoslide.survey(
        cut_into_sheets(scene, tmp_path / "sheets", 2, overlap, crs), geometry=geometry, model=model
    )
    assert_finds(found, scars)
    assert found.crs == (CRS if crs == CRS else "EPSG:4326")
    assert found["area_m2"].sum() == pytest.approx(geoslide.detect(scene, model=model)["area_m2"].sum(), rel=0.05)
    assert found.attrs["examined_km2"] == pytest.approx(0.96 * 0.72, rel=0.02)


@pytest.mark.parametrize("shift", [0, 3, -3])
def test_a_landslide_over_abutting_sheets_is_joined(stand_in, shift):
    whole = marked(900, 300, (200, 100, 700, 160), (280, 200, 298, 240))
    found = geoslide.survey(
        [sheet(f"{k}.tif", 300 * k, whole[:, 300 * k : 300 * k + 300], shift * (k == 1)) for k in range(3)],
        geometry="outline",
    )
    assert np.allclose(in_pixels(found), [[200, 100, 700, 160], [280, 200, 298, 240]], atol=1)
    assert found["area_m2"].max() == pytest.approx(500 * 60 * 2.25, rel=0.03)
    assert (found.count_geometries() == 1).all()


def test_the_uncut_then_the_more_confident_copy_wins_and_a_lone_one_stays(stand_in):
    west = marked(400, 300, (350, 20, 400, 60), (250, 100, 300, 140), (370, 200, 400, 240))
    east = marked(400, 300, (150, 20, 260, 60), (50, 100, 100, 140))
    east[20:60, 150:260, 0] = 200
    west[100:140, 250:300, 0] = 250
    found = geoslide.survey(
        [
            sheet("west.tif", 0, west),
            sheet("east.tif", 200, east),
            sheet("white.tif", 0, np.full((300, 600, 3), 255, np.uint8)),
        ]
    )
    assert {row.scene: 1 for row in found.itertuples()}.keys() == {"west.tif", "east.tif"}
    assert in_pixels(found[found["scene"] == "east.tif"]) == [[350, 20, 460, 60]]
    assert in_pixels(found[found["scene"] == "west.tif"]) == [[250, 100, 300, 140], [370, 200, 400, 240]]


def test_a_survey_across_the_antimeridian(stand_in):
    save("a.tif", marked(600, 300, (250, 100, 350, 160)), Affine(2e-5, 0, 179.994, 0, -2e-5, -17), "EPSG:4326")
    warped("a.tif", "b.tif", crs="EPSG:32701")
    found = geoslide.survey(["a.tif", "b.tif"], report="report.html")
    assert len(found) == 1
    assert found.total_bounds[2] - found.total_bounds[0] == pytest.approx(0.002, rel=0.1)


def test_bad_scenes_are_named_and_the_rest_are_mapped(stand_in):
    sheet("in/a/x.tif", 0, marked(200, 200, (20, 20, 60, 60)))
    sheet("in/b/x.tif", 400, np.zeros((200, 200, 3), np.uint8))
    for litter in ("a/x.tif.aux.xml", "a/x.jpg", "a/._x.tif", "a/x_udm2.tif", "notes.txt", "<img src=x>.tif"):
        Path("in", litter).write_text("<PAMDataset/>")
    result = run("survey", "in", "-o", "region.gpkg", "--report", "report.html", "--preview", "map.png")
    assert_refused(result, "1 scene failed")
    assert "Failed: <img src=x>.tif: Cannot read" in result.stderr
    assert coverage()["status"].to_dict() == {"<img src=x>.tif": "failed", "a/x.tif": "done", "b/x.tif": "no data"}
    assert coverage().loc["a/x.tif", "area_km2"] == pytest.approx(0.09, rel=0.01)
    assert len(gpd.read_file("region.gpkg")) == 1
    assert "&lt;img src=x&gt;.tif" in Path("report.html").read_text()
    assert "<img src=x>" not in Path("report.html").read_text()


def test_a_list_as_windows_saves_it(stand_in):
    sheet("data/my scene.tif", 0, marked(200, 200, (20, 20, 60, 60)))
    Path("data/list.txt").write_bytes('\ufeff# today\r\n"my scene.tif" \r\n\r\nmy scene.tif\r\ngone.tif\r\n'.encode())
    found = geoslide.survey("data/list.txt")
    assert found["scene"].tolist() == ["my scene.tif"]
    assert list(found.attrs["failed"]) == ["gone.tif"]


def test_an_area_of_interest(stand_in):
    scenes = [sheet(f"{k}.tif", 400 * k, marked(200, 200, (20, 20, 60, 60), (120, 120, 160, 160))) for k in range(2)]
    found = geoslide.survey(
        scenes, "region.gpkg", aoi=on_map([gpd.GeoSeries.from_wkt(["POLYGON((0 0,40 0,40 40,0 40,0 0))"])[0]])
    )
    assert in_pixels(found) == [[20, 20, 60, 60]]
    assert coverage()["status"].tolist() == ["done", "outside aoi"]


def test_only_what_is_new_or_changed_is_run_again(stand_in):
    def tiles_run(**options):
        stand_in.clear()
        return len(geoslide.survey("in", "region.gpkg", **options)), len(stand_in)

    one = marked(200, 200, (20, 20, 60, 60))
    two = marked(200, 200, (20, 20, 60, 60), (99, 99, 150, 150))
    first = Path(sheet("in/a.tif", 0, one))
    assert [tiles_run(), tiles_run(), tiles_run(geometry="outline")] == [(1, 1), (1, 0), (1, 0)]
    sheet("in/b.tif", 400, one)
    assert tiles_run() == (2, 1)
    times = first.stat().st_atime_ns, first.stat().st_mtime_ns
    os.utime(sheet(first, 0, two), ns=times)
    assert tiles_run() == (3, 1)
    assert tiles_run(model="lp-yolo") == tiles_run(confidence=0.1) == (3, 2)
    first.unlink()
    assert tiles_run(confidence=0.1) == (3, 0)
    assert tiles_run(confidence=0.1, overwrite=True) == (1, 0)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_an_edited_output_is_kept_unless_overwrite(stand_in, suffix):
    sheet("in/a.tif", 0, marked(200, 200, (20, 20, 60, 60), (99, 99, 150, 150)))
    command = ("survey", "in", "-o", output := f"region.{suffix}", "--report", "report.html")
    assert run(*command).exit_code == run(*command).exit_code == 0
    edited = gpd.read_file(output)
    edited.loc[0, "class"] = "rock slide"
    edited.to_file(output, layer=(layer := "landslides" if suffix == "gpkg" else None))
    assert_refused(run(*command), "edited", "--overwrite")
    assert gpd.read_file(output, layer=layer).loc[0, "class"] == "rock slide"
    assert run(*command, "--overwrite").exit_code == 0
    assert len(stand_in) == 1
    Path(f"{output}.progress").unlink()
    assert_refused(run(*command), "already exists")
