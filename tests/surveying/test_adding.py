"""A survey that is run again: with other scenes, after edits, and under a record of format 1."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from made import assert_refused, coverage, in_pixels, marked, on_map, run, sheet

import geoslide
from geoslide.inventory import guard

ONE = marked(200, 200, (20, 20, 60, 60))


def scenes(path="region.gpkg"):
    return sorted(gpd.read_file(path)["scene"])


def as_format_1(output, *extras):
    """That format had no table of scenes, and knew a report only by its path."""
    digests = [guard.layer_digest(Path(output), "landslides"), *(guard.path_digest(Path(name)) for name in extras)]
    with closing(sqlite3.connect(f"{output}.progress")) as record, record:
        record.executescript("DROP TABLE scenes; DELETE FROM outputs; PRAGMA user_version = 1")
        for column in ("cloud", "mask", "history", "sizes"):
            record.execute(f"ALTER TABLE tiles DROP COLUMN {column}")
        record.executemany("INSERT INTO outputs VALUES (?)", [(digest,) for digest in digests])


@pytest.mark.parametrize("output", ["region.gpkg", "region.shp", "region.geojson"])
@pytest.mark.parametrize("format_1", [False, True])
def test_scenes_are_added_unless_overwrite(stand_in, output, format_1):
    geoslide.survey(sheet("a.tif", 0, ONE), output, geometry="outline")
    if format_1:
        as_format_1(output)
    area = gpd.read_file(output)["area_m2"][0]
    Path("a.tif").unlink()
    for name, x in (("b.tif", 400), ("c.tif", 800), ("b.tif", 400)):
        found = geoslide.survey(sheet(name, x, ONE), output)
    assert scenes(output) == ["a.tif", "b.tif", "c.tif"]
    assert found["id"].tolist() == [1, 2, 3]
    assert found["area_m2"].tolist() == pytest.approx([area] * 3, rel=1e-3)
    if output.endswith("gpkg"):
        assert coverage()["landslides"].to_dict() == dict.fromkeys(scenes(), 1)
        assert found.attrs["examined_km2"] == pytest.approx(0.27, rel=0.01)
    result = run("survey", "b.tif", "-o", output, "--overwrite")
    assert all(word in result.stderr for word in ("Dropped", "a.tif", "c.tif"))
    geoslide.survey("b.tif", output)
    assert scenes(output) == ["b.tif"]


def test_an_added_sheet_is_joined_to_one_that_is_gone(stand_in):
    whole = marked(600, 200, (200, 50, 400, 110))
    geoslide.survey(sheet("2023/x.tif", 0, whole[:, :300]), "region.gpkg")
    Path("2023/x.tif").unlink()
    found = geoslide.survey(sheet("2024/x.tif", 300, whole[:, 300:]), "region.gpkg")
    assert np.allclose(in_pixels(found), [[200, 50, 400, 110]], atol=1)
    assert coverage().index.tolist() == ["2023/x.tif", "2024/x.tif"]


def test_a_moved_scene_replaces_itself_and_one_that_fails_keeps_its_rows(stand_in):
    geoslide.survey(sheet("old/a.tif", 0, ONE), "region.gpkg")
    Path("old").rename("new")
    geoslide.survey("new", "region.gpkg")
    assert coverage().index.tolist() == ["a.tif"]
    Path("new/a.tif").write_text("damaged")
    sheet("new/b.tif", 400, ONE)
    assert list(geoslide.survey("new", "region.gpkg").attrs["failed"]) == ["a.tif"]
    assert scenes() == ["a.tif", "b.tif"]


def test_an_interrupted_run_with_other_options_costs_no_rows(stand_in):
    def cancel(status, share):
        if share:
            raise geoslide.Cancelled

    geoslide.survey(sheet("a.tif", 0, ONE), "region.gpkg")
    with pytest.raises(geoslide.Cancelled):
        geoslide.survey("a.tif", "region.gpkg", confidence=0.3, progress=cancel)
    geoslide.survey(sheet("b.tif", 400, ONE), "region.gpkg")
    assert scenes() == ["a.tif", "b.tif"]


@pytest.mark.parametrize("format_1", [False, True])
def test_edits_to_coverage_and_the_report_are_kept(stand_in, format_1):
    command = ("survey", sheet("a.tif", 0, ONE), "-o", "region.gpkg", "--report", "report.html")
    run(*command)
    if format_1:
        as_format_1("region.gpkg", "report.html")
    assert run(*command).exit_code == 0
    written = Path("report.html").read_text()
    Path("report.html").write_text(written + "Checked in the field.")
    assert_refused(run(*command), "report.html has been edited")
    Path("report.html").write_text(written)
    coverage().assign(cause="cloud in the north").reset_index().to_file("region.gpkg", layer="coverage")
    assert_refused(run(*command), "coverage", "has been edited")
    assert coverage()["cause"].tolist() == ["cloud in the north"]
    assert run(*command, "--overwrite").exit_code == 0


def test_detect_leaves_no_stale_coverage_in_a_surveys_file(stand_in):
    geoslide.survey([sheet("a.tif", 0, ONE), sheet("b.tif", 400, ONE)], "region.gpkg")
    geoslide.detect(sheet("c.tif", 800, ONE), "region.gpkg", overwrite=True)
    assert scenes() == coverage().index.tolist() == ["c.tif"]


@pytest.mark.parametrize("x", [110, 450, 790])
@pytest.mark.parametrize("geometry", ["box", "outline"])
def test_an_area_of_interest_keeps_a_landslide_whole_across_sheets(stand_in, x, geometry):
    whole = marked(1200, 600, (100, 100, 800, 160), (330, 20, 370, 60), (1000, 100, 1100, 160))
    sheets = [sheet(f"{k}.tif", 300 * k, whole[:, 300 * k : 300 * k + 300]) for k in range(4)]
    aoi = on_map([shapely.box(x - 5, 120, x + 5, 130)])
    found = geoslide.survey(sheets, "region.gpkg", aoi=aoi, tile=256, geometry=geometry)
    assert np.allclose(in_pixels(found), [[100, 100, 800, 160]], atol=1)
    assert found.attrs["examined_km2"] == pytest.approx(225e-6, rel=0.01)
    assert len(stand_in) <= 6


def test_a_latin_1_file_name_costs_only_its_scene(stand_in):
    sheet("in/a.tif", 0, ONE)
    Path(sheet("in/b.tif", 400, ONE)).rename(os.fsdecode(b"in/vall\xe9e.tif"))
    result = run("survey", "in", "-o", "region.gpkg", "--report", "report.html")
    assert "Failed: vall?e.tif" in result.stderr
    assert "Rename it" in result.stderr
    assert scenes() == ["a.tif"]


def test_tiles_in_a_record_of_format_2_are_reused_and_measured(stand_in):
    first = geoslide.survey(sheet("a.tif", 0, ONE), "region.gpkg")
    with closing(sqlite3.connect("region.gpkg.progress")) as record:
        record.executescript("ALTER TABLE tiles DROP COLUMN sizes; PRAGMA user_version = 2")
    stand_in.clear()
    again = geoslide.survey("a.tif", "region.gpkg")
    assert not stand_in
    assert len(again) == 1
    assert again.equals(first)
