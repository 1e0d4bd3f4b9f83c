"""Prunes a whole yolox-pro-dino, for ship_model.py to finish: prune_model.py MODEL DATA OUTPUT

DATA holds landslides/, of which only the training images are used.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pruning import pruned

from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.models.model import load_model
from geoslide.networks.convert import to_model, to_network
from geoslide.training.recipes import recipe_for
from geoslide.training.sampler import Sampler

# Attention heads of 6, and hidden units of 1,536. Each layer loses what changes the outline least for its time.
LAYERS = [[2, 1152], [5, 1280], [5, 1280], [4, 1280], [5, 1024], [5, 384]]
IMAGES = 512

model = load_model(sys.argv[1])
output = Path(sys.argv[3])
sets = [Path(sys.argv[2], f"landslides/{name}.json") for name in ("train", "more", "negatives")]
examples = load_examples(sets, ReadOptions(), model.card.scale)
recipe = recipe_for("general", model.card.architecture, anew=False, gpu=False, batch=None)
sampler = Sampler(examples, model.card.classes, recipe, seed=0, mistakes=np.zeros((0, 3)))
images = sampler[0, IMAGES].images.permute(0, 3, 1, 2) / 255
card = replace(model.card, layers=LAYERS, ranges={})
torch.manual_seed(0)
net = pruned(to_network(model), card, images)
to_model(net.state_dict(), card, output.stem).save(output)
