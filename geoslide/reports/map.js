// The report's map. Leaflet pans and zooms; one canvas draws only what is in view, so 100,000 landslides stay quick.
// Coordinates are metres east and north of the map's corner.
"use strict";

const MOST_OUTLINES = 6000; // in view; beyond that, each landslide is a dot
const HIT = "#00c8ff";
const LABELS = {
  layer: "Layer", class: "Class", confidence: "Confidence", count: "Landslides", area_m2: "Area, m²",
  length_m: "Length, m", width_m: "Width, m", slope_deg: "Slope, °", aspect_deg: "Aspect, °", top_m: "Top, m",
  toe_m: "Toe, m", change: "Change", review: "Review",
};

function unpacked(lines) {
  const shape = { lines: [], west: Infinity, south: Infinity, east: -Infinity, north: -Infinity };
  for (const steps of lines) {
    const points = new Float32Array(steps.length);
    let x = 0;
    let y = 0;
    for (let k = 0; k < steps.length; k += 2) {
      points[k] = x += steps[k] * DATA.step;
      points[k + 1] = y += steps[k + 1] * DATA.step;
      shape.west = Math.min(shape.west, x);
      shape.east = Math.max(shape.east, x);
      shape.south = Math.min(shape.south, y);
      shape.north = Math.max(shape.north, y);
    }
    shape.lines.push(points);
  }
  return shape;
}

const landslides = DATA.landslides.shapes.map(unpacked);
const exposed = DATA.exposed ? DATA.exposed.shapes.map(unpacked) : [];
const unknown = unpacked(DATA.unknown || []);

const whole = [[0, 0], [DATA.size[1], DATA.size[0]]];
const map = L.map("map", {
  crs: L.CRS.Simple, minZoom: -18, maxZoom: 3, zoomSnap: 0, attributionControl: false, zoomAnimation: false,
});
map.fitBounds(whole);
const firstZoom = map.getZoom();
map.setMinZoom(firstZoom - 1);
L.control.scale({ imperial: false, maxWidth: 150 }).addTo(map);
if (DATA.image) {
  const [west, south, east, north] = DATA.imageBounds;
  L.imageOverlay(DATA.image, [[south, west], [north, east]]).addTo(map);
}
const canvas = L.DomUtil.create("canvas", "", map.createPane("drawing"));
const pen = canvas.getContext("2d");
const SHARPNESS = 2; // canvas pixels to a CSS pixel, for print
let view;

function isShown(name) {
  return document.getElementById(`show-${name}`)?.checked;
}

function inView(shape) {
  return shape.east >= view.west && shape.west <= view.east && shape.north >= view.south && shape.south <= view.north;
}

const across = (x) => (x - view.west) * view.scale;
const down = (y) => (view.north - y) * view.scale;

function pathOf(shape) {
  const path = new Path2D();
  for (const points of shape.lines) {
    if (points.length === 2) {
      path.moveTo(across(points[0]) + 4, down(points[1]));
      path.arc(across(points[0]), down(points[1]), 4, 0, 2 * Math.PI);
      continue;
    }
    path.moveTo(across(points[0]), down(points[1]));
    for (let k = 2; k < points.length; k += 2) path.lineTo(across(points[k]), down(points[k + 1]));
  }
  return path;
}

function stroke(path, colour, width) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.stroke(path);
}

function drawDensity() {
  const { x, y, percent } = DATA.density;
  const side = DATA.cell * view.scale;
  const [east, north] = DATA.size;
  pen.save();
  pen.beginPath();
  pen.rect(across(0), down(north), east * view.scale, north * view.scale);
  pen.clip();
  // It fades as the outlines and the imagery take over.
  const opacity = Math.max(0.1, 0.75 - 0.25 * Math.max(0, map.getZoom() - firstZoom));
  percent.forEach((value, k) => {
    if (!value) return;
    const grade = DATA.breaks.findLastIndex((low) => value >= low);
    pen.globalAlpha = grade ? opacity : opacity / 2;
    pen.fillStyle = DATA.shades[grade];
    pen.fillRect(across(x[k]), down(y[k]) - side, side, side);
  });
  pen.restore();
}

function drawUnknown() {
  pen.save();
  pen.clip(pathOf(unknown), "evenodd");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = "#e1e1e188";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  const hatch = new Path2D();
  for (let x = 0; x < canvas.width + canvas.height; x += 7) {
    hatch.moveTo(x, 0);
    hatch.lineTo(0, x);
  }
  stroke(hatch, "#77778899", 1);
  pen.restore();
}

function drawLandslides() {
  const seen = landslides.filter(inView);
  const isClose = map.getZoom() > firstZoom + 1;
  pen.fillStyle = "#2b0a3d55";
  for (const shape of seen) {
    if (seen.length > MOST_OUTLINES) {
      pen.fillRect(across(shape.west), down(shape.north), 0.7, 0.7);
      continue;
    }
    const path = pathOf(shape);
    if (isClose) stroke(path, "#fff", 2.6);
    stroke(path, "#2b0a3d", isClose ? 1.1 : 0.5);
  }
}

function drawExposed() {
  exposed.forEach((shape, k) => {
    if (!inView(shape)) return;
    const path = pathOf(shape);
    const isHit = DATA.exposed.fields.count[k] > 0;
    stroke(path, "#000", isHit ? 4 : 2.4);
    stroke(path, isHit ? HIT : "#fff", isHit ? 2.4 : 1.2);
    pen.fillStyle = isHit ? HIT : "#fff";
    if (DATA.exposed.dimensions[k] === 0) pen.fill(path);
  });
}

function draw() {
  const size = map.getSize();
  const bounds = map.getBounds();
  view = { west: bounds.getWest(), east: bounds.getEast(), south: bounds.getSouth(), north: bounds.getNorth() };
  view.scale = size.x / (view.east - view.west);
  L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
  canvas.width = size.x * SHARPNESS;
  canvas.height = size.y * SHARPNESS;
  canvas.style.width = `${size.x}px`;
  pen.scale(SHARPNESS, SHARPNESS);
  pen.lineJoin = "round";
  if (isShown("density")) drawDensity();
  drawUnknown();
  if (isShown("landslides")) drawLandslides();
  if (isShown("exposed")) drawExposed();
}

function isUnder(shape, point) {
  if (!inView(shape)) return false;
  const x = point.x * SHARPNESS;
  const y = point.y * SHARPNESS;
  const isNear = across(shape.west) < point.x + 8 && across(shape.east) > point.x - 8
    && down(shape.north) < point.y + 8 && down(shape.south) > point.y - 8;
  pen.lineWidth = 6;
  return isNear && (pen.isPointInStroke(pathOf(shape), x, y) || pen.isPointInPath(pathOf(shape), x, y, "evenodd"));
}

// Names are the user's own text, so they go in as text and never as HTML.
function details(layer, k, title) {
  const table = document.createElement("table");
  table.createCaption().textContent = title;
  for (const [field, label] of Object.entries(LABELS)) {
    const value = layer.fields[field]?.[k];
    if (value === undefined || value === null || value === "") continue;
    const row = table.insertRow();
    row.insertCell().textContent = label;
    row.insertCell().textContent = value.toLocaleString("en");
  }
  return table;
}

map.on("click", (event) => {
  const landslide = landslides.findIndex((shape) => isUnder(shape, event.containerPoint));
  const feature = exposed.findLastIndex((shape) => isUnder(shape, event.containerPoint));
  if (landslide < 0 && feature < 0) return;
  const content = landslide >= 0
    ? details(DATA.landslides, landslide, `Landslide ${DATA.landslides.names[landslide]}`)
    : details(DATA.exposed, feature, DATA.exposed.names[feature]);
  L.popup({ minWidth: 170 }).setLatLng(event.latlng).setContent(content).openOn(map);
});
map.on("moveend resize", draw);
document.querySelectorAll(".switches input").forEach((input) => input.addEventListener("change", draw));
draw();
