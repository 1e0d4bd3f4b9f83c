"""Run by QGIS's Python: loads the plugin from its zip, and runs the statements that it is given."""

import json
import os
import sys
import zipfile
from pathlib import Path

from qgis import core, utils

application = core.QgsApplication([], False)
application.initQgis()
sys.path += [f"{core.QgsApplication.pkgDataPath()}/python/plugins", "plugins"]
zipfile.ZipFile(sys.argv[1]).extractall("plugins")
utils.plugin_paths = ["plugins"]
utils.updateAvailablePlugins()
assert utils.loadPlugin("geoslide_qgis")
assert utils.startProcessingPlugin("geoslide_qgis")
os.environ |= {"PYTHONHOME": "/nowhere", "PROJ_DATA": "/nowhere", "PROJ_LIB": "/nowhere"}  # as QGIS's own would be


class Listener(core.QgsProcessingFeedback):
    def __init__(self, cancels):
        super().__init__()
        self.heard = {"messages": [], "errors": [], "progress": []}
        self.progressChanged.connect(self.heard["progress"].append)
        self.progressChanged.connect(lambda percent: cancels and percent > 0 and self.cancel())

    def pushInfo(self, message):
        self.heard["messages"].append(message)

    def reportError(self, message, fatalError=False):
        self.heard["errors"].append(message)


def run(name, cancels=False, **parameters):
    context = core.QgsProcessingContext()
    context.setProject(core.QgsProject.instance())
    listener = Listener(cancels)
    algorithm = application.processingRegistry().algorithmById(f"geoslide:{name}")
    results, _ = algorithm.run(parameters, context, listener)
    runs.append({"results": {key: value or 0 for key, value in results.items()}, **listener.heard})


def added(layer):
    return core.QgsProject.instance().addMapLayer(layer)


runs = []
exec(sys.argv[2])
Path("runs.json").write_text(json.dumps(runs))
os._exit(0)  # QGIS may crash as it unloads
