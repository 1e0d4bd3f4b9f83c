"""Run with do-nothing CUDA libraries in place: starts a session on ONNX Runtime's real CUDA provider."""

import sys

import numpy as np

from geoslide.models.model import load_model
from geoslide.models.session import Session

if sys.argv[2] == "unchecked":  # those libraries compute nothing
    Session.check = lambda self, model: None
session = Session(load_model(sys.argv[1]), "cuda")
session.run([np.zeros((384, 384, 3), np.uint8)], 2)
print(session.description)
