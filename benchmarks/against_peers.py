"""geoslide beside SAHI and supervision, on the same pixels."""

import json

from timing import command, flags_of, heading, row, warm, whole

OPENVINO = ("--export", "openvino")
CPU_SETTINGS = (
    ("sahi",),
    ("sahi", *OPENVINO),
    ("supervision",),
    ("supervision", "--threads", 2),
    ("supervision", *OPENVINO),
    ("supervision", *OPENVINO, "--threads", 2),
)
GPU_SETTINGS = (("sahi", "--batch", 4), ("supervision", "--batch", 4), ("supervision", "--batch", 4, "--threads", 4))
OURS = {
    "geoslide": {"resolution": "native"},
    "geoslide, yolox-pro-s": {"resolution": "native", "model": "yolox-pro-s"},
    "geoslide, yolox-pro-nano": {"resolution": "native", "model": "yolox-pro-nano"},
    "geoslide at its default 1.5 m": {},
}


def peer(python, shared, scene, name, *flags):
    """Warm Mpx/s, and the whole run's seconds and peak GB."""
    seconds, memory, printed = whole(python, shared / "tools/peers.py", scene, name, *flags)
    line = next(line for line in printed.splitlines() if line.startswith('{"peer"'))
    return json.loads(line)["warm_Mpx_s"], seconds, memory


def run(scenes, peers, side):
    output = scenes.work / "out.geojson"
    scene = scenes.mirrored(side)
    heading(f"Beside the peers: {side} px square", "", "Warm Mpx/s", "Whole run, s", "Peak GB")
    for name, *flags in CPU_SETTINGS if peers else ():
        rate, seconds, memory = peer(peers, scenes.shared, scene, name, *flags)
        row(" ".join(map(str, (name, *flags))), rate, "" if "--export" in flags else seconds, memory)
    for label, options in OURS.items():
        seconds, found = warm("detect", scene, output=output, overwrite=True, device="cpu", **options)
        figures = command("detect", scene, "-o", output, "--overwrite", "--device", "cpu", *flags_of(options))[:2]
        row(f"{label} ({found} landslides)", side**2 / 1e6 / seconds, *figures)

    heading("Whole commands", "", "Seconds", "Peak GB")
    row("geoslide --help", *command("--help", runs=5)[:2])
    row("Mibei's size, geoslide", *command("detect", scenes.mibei(), "-o", output, "--overwrite", runs=3)[:2])
    for name in ("sahi", "supervision") if peers else ():
        row(f"Mibei's size, {name}", *peer(peers, scenes.shared, scenes.mibei(), name)[1:])
