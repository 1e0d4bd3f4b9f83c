"""geoslide beside SAHI and supervision, on the same pixels."""

import json

from timing import command, heading, row, warm, whole

from geoslide.models.devices import gpu_count


def run(scenes, peers):
    side = 21360 if gpu_count() else 3540
    output = scenes.work / "out.geojson"
    settings = (
        [["--batch", 4, "--threads", 4], ["--batch", 4], []]
        if gpu_count()
        else [[], ["--threads", 2], ["--export", "openvino"], ["--export", "openvino", "--threads", 2]]
    )

    def peer(scene, name, *flags):
        seconds, memory, printed = whole(peers, scenes.shared / "tools/peers.py", scene, name, *flags)
        return (
            json.loads(next(line for line in printed.splitlines() if line.startswith('{"peer"')))["warm_Mpx_s"],
            seconds,
            memory,
        )

    for codec in ("jpeg", "deflate") if gpu_count() else ("jpeg",):
        scene = scenes.mirrored(side, codec)
        heading(f"Beside the peers: {side} px square, {codec}", "", "Warm Mpx/s", "Whole run, s", "Peak GB")
        for name in ("sahi", "supervision") if peers else ():
            for flags in (flags for flags in settings if name != "sahi" or "--threads" not in flags):
                rate, seconds, memory = peer(scene, name, *flags)
                row(" ".join(map(str, (name, *flags))), rate, "" if "--export" in flags else seconds, memory)
        for label, options in (
            ("geoslide", {"resolution": "native"}),
            ("geoslide, yolox-pro-s", {"resolution": "native", "model": "yolox-pro-s"}),
            ("geoslide, yolox-pro-nano", {"resolution": "native", "model": "yolox-pro-nano"}),
            ("geoslide at its default 1.5 m", {}),
        ):
            seconds, found = warm("detect", scene, output=output, overwrite=True, **options)
            flags = [word for key, value in options.items() for word in (f"--{key}", value)]
            row(
                f"{label} ({found} landslides)",
                side**2 / 1e6 / seconds,
                *command("detect", scene, "-o", output, "--overwrite", *flags, runs=3)[:2],
            )

    heading("Whole commands", "", "Seconds", "Peak GB")
    row("geoslide --help", *command("--help", runs=5)[:2])
    row("Mibei's size, geoslide", *command("detect", scenes.mibei(), "-o", output, "--overwrite", runs=3)[:2])
    for name in ("sahi", "supervision") if peers else ():
        row(f"Mibei's size, {name}", *peer(scenes.mibei(), name)[1:])
    row("Ten times the 3540 px scene", *command("detect", scenes.mirrored(11200), "-o", output, "--overwrite")[:2])
