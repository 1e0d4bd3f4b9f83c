"""Run in QGIS's own window: detects, reviews by keys, and fine-tunes. Leaves what it saw, and screenshots."""

import json
import os
import sys
import time
import traceback
from pathlib import Path

import processing
from qgis import core, utils
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest

seen = {}
window = utils.iface.mainWindow()
canvas = utils.iface.mapCanvas()


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        QTest.qWait(50)


def shoot(name, widget=window):
    QTest.qWait(400)
    wait_for(lambda: not canvas.isDrawing())
    widget.grab().save(f"{name}.png")


def press(text, parent):
    (button,) = [each for each in parent.findChildren(QtWidgets.QPushButton) if each.text() == text]
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def answer(action):
    """The next dialog that opens."""
    dialog = QtWidgets.QApplication.activeModalWidget()
    action(dialog) if dialog else QTimer.singleShot(200, lambda: answer(action))


def save_as(dialog):
    name = dialog.findChild(QtWidgets.QLineEdit, "fileNameEdit")
    name.setText(str(Path("审查 1.gpkg").absolute()))
    QTest.keyClick(name, Qt.Key.Key_Return)


def confirm(dialog):
    shoot("4 area")
    seen["question"] = dialog.text()
    press("&Yes", dialog)


def vectors():
    return [layer for layer in core.QgsProject.instance().mapLayers().values() if layer.providerType() == "ogr"]


def detect(scene):
    dialog = processing.createAlgorithmDialog("geoslide:detect", {"INPUT": scene, "MODEL": os.environ["MODEL"]})
    dialog.show()
    shoot("1 dialog", dialog)
    press("Run", dialog)
    wait_for(vectors)
    shoot("1 log", dialog)
    dialog.close()
    seen["renderer"] = vectors()[0].renderer().type()
    seen["found"] = vectors()[0].featureCount()


def review(panel, scene, earlier):
    panel.setUserVisible(True)
    panel.imagery.setLayer(scene)
    panel.earlier.setLayer(earlier)
    panel.least_sure.setChecked(True)
    answer(save_as)
    press("Start", panel)
    window.activateWindow()
    wait_for(window.isActiveWindow)
    canvas.setFocus()
    QTest.keyClicks(canvas, "xkkbxk")
    shoot("2 review")
    QTest.keyClicks(canvas, "f")
    shoot("3 earlier")
    seen["flicked"] = earlier in canvas.layers() and scene not in canvas.layers()
    QTest.keyClicks(canvas, "b")
    seen["status"] = panel.status.text()


def tune(panel):
    canvas.zoomToFullExtent()
    panel.minutes.setValue(0.1)
    press("Fine-tune on an area…", panel)
    right = canvas.width() - 5
    bottom = canvas.height() - 5
    for corner in ((5, 5), (right, 5), (right, bottom), (5, bottom)):
        QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(*corner))
    answer(confirm)
    QTest.mouseClick(canvas.viewport(), Qt.MouseButton.RightButton)
    wait_for(panel.tune_button.isEnabled, 120)
    shoot("5 tuned")
    seen["tuned"] = panel.status.text()
    seen["layers"] = len(vectors())


def report(scene):
    before = vectors()
    parameters = {"INPUT": before[0], "IMAGERY": scene, "EXPOSED": [before[1]], "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.runAndLoadResults("geoslide:report", parameters | {"LAYERS": "TEMPORARY_OUTPUT"})
    shoot("6 report")
    seen["report"] = [layer.renderer().type() for layer in vectors() if layer not in before]


def loop():
    try:
        window.setGeometry(0, 0, 1280, 900)
        earlier = utils.iface.addRasterLayer(str(Path("earlier.tif").absolute()), "earlier")
        scene = utils.iface.addRasterLayer(str(Path("scene.tif").absolute()), "scene")
        detect(scene)
        review(utils.plugins["geoslide_qgis"].panel, scene, earlier)
        tune(utils.plugins["geoslide_qgis"].panel)
        report(scene)
    except Exception:
        fail(*sys.exc_info())
    leave()


def fail(*error):
    seen["error"] = "".join(traceback.format_exception(*error))
    QtWidgets.QApplication.primaryScreen().grabWindow(0).save("failure.png")
    leave()


def leave():
    Path("seen.json").write_text(json.dumps(seen))
    os._exit(0)  # with nothing saved or closed


sys.excepthook = fail  # QGIS would show a dialog, and wait
QTimer.singleShot(0, loop)
