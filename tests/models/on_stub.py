"""Run with do-nothing CUDA libraries in place: starts a session on ONNX Runtime's real CUDA provider.

It prints what five more tiles cost, once the first few have run.
"""

import ctypes
import json
import sys

import numpy as np

from geoslide.models import pinned
from geoslide.models.model import load_model
from geoslide.models.session import Session


def counters():
    names = ("peak", "to_device", "to_host", "syncs")
    return np.array([ctypes.c_long.in_dll(pinned.runtime(), name).value for name in names])


if sys.argv[2] == "unchecked":  # those libraries compute nothing
    Session.check = lambda self, model: None
model = load_model(sys.argv[1])
session = Session(model, "cuda")
tile = np.zeros((2304 if model.card.window else 1920,) * 2 + (3,), np.uint8)
for _ in range(3):
    session.run([tile], 2)
before = counters()
buffer = session.buffers[-1].bytes
for _ in range(5):
    session.run([tile], 2)
growth, copies_in, copies_out, waits = ((counters() - before) / 5).tolist()
facts = {
    "device": session.description,
    "megabytes": int(before[0] >> 20),
    "growth": growth,
    "copies": [copies_in, copies_out],
    "waits": waits,
    "pinned_once": session.buffers[-1].bytes is buffer and buffer.size == tile.size,
}
session.for_shape("first")
facts["twin"] = len(session.for_shape("second").run([tile[:640, :640]], 2)[0].outline)
print(json.dumps(facts))
