import io
import json
import sys
import zipfile
from importlib import resources
from pathlib import Path
from typing import Any

import click

from geoslide import __version__
from geoslide.cli import shared
from geoslide.common.errors import GeoslideError, cause
from geoslide.common.files import check_writable, replacing

FOLDER = "geoslide_qgis"


@click.command("plugin")
@click.option("-o", "--output", type=Path, metavar="FILE", help="A .zip for QGIS's Install from ZIP.")
@click.option("--install", is_flag=True, help="Put it in your QGIS profile instead.")
@click.option("--profile", default="default", metavar="NAME|FOLDER", help="Which one. Default: default.")
@shared.overwrite
def command(output: Path | None, install: bool, profile: str, overwrite: bool) -> None:
    """Make the QGIS plugin, which runs this geoslide.

    \b
    geoslide plugin --install
    geoslide plugin -o geoslide.zip
    """
    if bool(output) == install:
        raise click.UsageError("Give either -o FILE.zip or --install.")
    if output:
        check_writable(output, [".zip"], overwrite)
        with replacing(output, overwrite) as staged:
            staged.write_bytes(zipped())
        click.echo(f"Wrote {output}. In QGIS: Plugins > Manage and Install Plugins > Install from ZIP.", err=True)
        return
    for folder in profiles(profile):
        try:
            zipfile.ZipFile(io.BytesIO(zipped())).extractall(folder / "python/plugins")
        except OSError as error:
            raise GeoslideError(f"Cannot install in {folder}: {cause(error)}. Write a zip with -o.") from None
        click.echo(f"Installed in {folder}.", err=True)
    click.echo("Restart QGIS, and tick geoslide under Plugins > Manage and Install Plugins > Installed.", err=True)


def profiles(name: str) -> list[Path]:
    """Each major version of QGIS has its own."""
    import platformdirs

    if Path(name).name != name and Path(name).is_dir():
        return [Path(name)]
    found = [path / name for path in platformdirs.user_data_path("QGIS", False, roaming=True).glob("QGIS*/profiles")]
    if not any(path.is_dir() for path in found):
        raise GeoslideError(f"QGIS has no profile called {name}. Start QGIS once, or give its folder with --profile.")
    return [path for path in found if path.is_dir()]


def zipped() -> bytes:
    from geoslide.models.model import SHIPPED

    package = resources.files("geoslide")
    files = {file.name: file.read_text("utf-8") for file in (package / "qgis_plugin").iterdir() if file.is_file()}
    files["metadata.txt"] = files["metadata.txt"].format(version=__version__)
    files["landslides.qml"] = (package / "inventory/landslides.qml").read_text("utf-8")
    files["installed.json"] = json.dumps({"python": sys.executable, "models": SHIPPED, "commands": commands()})
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in sorted(files.items()):
            archive.writestr(f"{FOLDER}/{name}", text)
    return data.getvalue()


def commands() -> dict[str, dict[str, Any]]:
    """Each command's options, from which the plugin makes its parameters."""
    root = click.get_current_context().find_root()
    return {
        name: {
            option["opts"][-1].lstrip("-"): {
                "type": option["type"]["name"],
                "choices": option["type"].get("choices"),
                "default": option["default"],
                "help": option["help"] or "",
            }
            for option in described["params"]
            if option["param_type_name"] == "option"
        }
        for name, described in root.command.to_info_dict(root)["commands"].items()
    }
