import csv
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from made import CRS, assert_refused, marked, on_map, run, save
from shapely import LineString, Point, box

import geoslide

X, Y = 400_000, 3_670_000


def placed(shapes, **columns):
    """From metres about a point in the made scenes' zone."""
    return gpd.GeoDataFrame(columns, geometry=gpd.GeoSeries(shapes, crs=CRS).translate(X, Y))


def words(page="report.html"):
    return " ".join(Path(page).read_text().partition("<body>")[2].partition("<script>")[0].split())


@pytest.fixture
def reviewed():
    """One moved with stale fields, one rejected, one drawn with empty fields, and one not looked at."""
    shapes = [box(0, 0, 100, 50), box(200, 0, 300, 100), box(550, 550, 600, 600), box(480, 0, 520, 10)]
    fields = {"area_m2": [1, 10_000, None, 400], "review": ["accepted", "Rejected", None, ""]}
    placed(shapes, **fields).to_file("reviewed.gpkg")
    return "reviewed.gpkg"


def test_measures_come_from_the_shapes_and_rejected_ones_do_not_count(reviewed):
    found = geoslide.report(reviewed, "report.html", aoi=placed([box(0, 0, 1000, 1000)]), cell=500)
    assert (found["landslides"], found["rejected"]) == (3, 1)
    assert found["density"]["area_m2"].sum() == pytest.approx(7900, rel=0.01)
    assert "<b>3 landslides</b>" in words()
    assert "1 kept, and 1 rejected" in words()


def test_unexamined_ground_is_unknown_and_a_landslide_on_it_counts_once(reviewed):
    aoi = placed([box(0, 0, 500, 1000).difference(box(0, 750, 500, 1000)), box(1400, 0, 1500, 100)])
    cells = geoslide.report(reviewed, "report.html", aoi=aoi, cell=500)["density"]
    cells.index = [tuple(corner) for corner in np.rint(cells.bounds[["minx", "miny"]].to_numpy() - (X, Y))]
    assert cells["count"].sum() == 3
    assert cells["percent"][(0, 0)] == pytest.approx(100 * 5200 / 500**2, rel=0.01)
    assert cells["percent"][(0, 500)] == 0
    assert cells["count"][(500, 500)] == 1


def test_ground_that_the_imagery_lacks_is_never_zero(stand_in):
    pixels = marked(600, 300, (20, 20, 60, 60))
    pixels[:, 200:] = 0
    geoslide.detect(save("a.tif", pixels, nodata=0), "found.geojson")
    geoslide.detect("a.tif", "found.gpkg")
    from_imagery = geoslide.report("found.geojson", "a.html", imagery="a.tif", cell=100)["density"]
    from_coverage = geoslide.report("found.gpkg", "b.html", cell=100)["density"]
    for cells in (from_imagery, from_coverage):
        known = cells[cells["percent"].notna()]
        assert np.ptp(known.total_bounds[::2]) <= 400
        assert known["area_m2"].sum() == pytest.approx(3600, rel=0.05)
    assert from_imagery["percent"].isna().any()


@pytest.mark.parametrize("within", [0, 30])
@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "EPSG:3857"])
def test_exposure_agrees_with_shapely(within, crs):
    random = np.random.default_rng(0)
    slides = placed(shapely.buffer(shapely.points(random.uniform(0, 2000, (150, 2))), random.uniform(10, 60, 150)))
    roads = placed([LineString(random.uniform(0, 2000, (4, 2))) for _ in range(6)], name=list("abcdef"))
    fields = placed([box(x, x, x + 400, x + 300) for x in (0, 600, 1200)], name=list("ghi"))
    huts = placed(shapely.points(random.uniform(0, 2000, (40, 2))), name=[f"hut {k}" for k in range(40)])
    layers = [layer.to_crs(crs) for layer in (roads, fields, huts)]
    table = geoslide.report(slides.to_crs(crs), "report.html", exposed=layers, within=within)["exposed"]
    assert table["length_m"].dropna().is_monotonic_decreasing
    table = table.set_index("name")
    reach = slides.buffer(within).union_all()
    assert table["length_m"][roads["name"]].tolist() == pytest.approx(roads.intersection(reach).length, rel=0.01)
    assert table["area_m2"][fields["name"]].tolist() == pytest.approx(fields.intersection(reach).area, rel=0.01)
    assert table["count"][huts["name"]].tolist() == [slides.dwithin(hut, within).sum() for hut in huts.geometry]
    assert "no forecast of risk" in words()


def test_users_names_stay_text_in_the_page_and_the_table(reviewed):
    names = ["=1+1", "</script><img src=x>", "厚真, 町", "12-3"]
    placed([LineString([(0, 5 + k), (90 - k, 5 + k)]) for k in range(4)], name=names).to_file("roads.gpkg")
    village = placed([Point(50, 40)]).to_crs(4326).geometry[0]
    Path("villages.csv").write_text(f"name,lon,lat\nUpper,{village.x},{village.y}\n")
    exposed = ("--exposed", "roads.gpkg", "--exposed", "villages.csv")
    assert run("report", reviewed, "-o", "report.html", *exposed, "--layers", "results.gpkg").exit_code == 0
    assert "<img src=x>" not in Path("report.html").read_text()
    assert Path("results.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(Path("results.csv").read_text("utf-8-sig").splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", names[1], names[2], "'12-3", "Upper"]
    assert gpd.read_file("results.gpkg", layer="exposed")["name"].tolist() == [*names, "Upper"]
    assert gpd.read_file("results.gpkg", layer="density")["count"].sum() == 3


def test_boxes_report_their_outlines_area_but_no_exposure(stand_in):
    pixels = marked(300, 300, (20, 20, 120, 40), (20, 20, 40, 120))
    found = geoslide.detect(save("a.tif", pixels), "boxes.gpkg", geometry="box", report="own.html")
    cells = geoslide.report("boxes.gpkg", "report.html")["density"]
    assert cells["area_m2"].sum() == pytest.approx(found["area_m2"].sum(), rel=0.01)
    assert "holds boxes" in words()
    assert "holds boxes" not in words("own.html")
    assert_refused(run("report", "boxes.gpkg", "-o", "b.html", "--exposed", "boxes.gpkg"), "--geometry outline")


def test_an_empty_inventory_reports_the_ground_examined(stand_in):
    geoslide.detect(save("a.tif", marked(200, 200)), "none.gpkg", report="report.html")
    assert "<b>0 landslides</b> in the" in words()


def test_bad_requests_write_nothing(reviewed):
    before = Path(reviewed).read_bytes()
    Path("broken.gpkg").write_text("not a package")
    assert_refused(run("report", "broken.gpkg", "-o", "r.html"), "broken.gpkg")
    assert_refused(run("report", reviewed, "-o", "r.html", "--exposed", "gone.shp"), "gone.shp")
    assert_refused(run("report", reviewed, "-o", "r.html", "--cell", "0.01"), "--cell", status=2)
    assert run("report", reviewed, "-o", "r.html", "--layers", reviewed, "--overwrite").exit_code
    assert not Path("r.html").exists()
    assert Path(reviewed).read_bytes() == before


@pytest.mark.parametrize("suffix", ["kml", "kmz"])
@pytest.mark.parametrize("call", [geoslide.detect, geoslide.survey])
def test_google_earth_gets_one_styled_folder(stand_in, call, suffix):
    scene = save("a & <b>.tif", marked(300, 300, (20, 20, 60, 60), (150, 150, 250, 200)))
    found = call(scene, f"slides.{suffix}")
    text = (zipfile.Path("slides.kmz", "doc.kml") if suffix == "kmz" else Path("slides.kml")).read_text()
    assert (text.count("<Folder>"), text.count("<styleUrl>")) == (1, 2)
    assert gpd.read_file(f"slides.{suffix}").to_crs(CRS).area.tolist() == pytest.approx(found["area_m2"], rel=0.01)
    assert geoslide.report(f"slides.{suffix}", "report.html")["landslides"] == 2


def test_the_page_lists_an_option_that_was_set_to_zero(stand_in):
    geoslide.detect(save("a.tif", marked(300, 300, (50, 50, 90, 90))), report="report.html", min_area=0)
    assert "min area 0" in Path("report.html").read_text()


def test_a_landslide_that_a_model_outlined_in_parts_counts_once():
    scattered = shapely.MultiPolygon([shapely.box(0, 0, 5, 5), shapely.box(200, 200, 205, 205)])
    shapes = [scattered, shapely.Point(50, 90).buffer(9), shapely.Point(90, 50).buffer(9)]
    ours = on_map(shapes, confidence=[0.9] * 3, model=["yolox-pro-s"] * 3)
    assert geoslide.report(ours, "ours.html")["landslides"] == 3
    assert geoslide.report(on_map(shapes), "theirs.html")["landslides"] == 4
