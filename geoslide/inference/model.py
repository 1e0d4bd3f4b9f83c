"""A model is one ONNX file, whose metadata holds its `Card`. See docs/formats.md."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from geoslide.errors import GeoslideError, cause
from geoslide.files import PathLike, replacing

if TYPE_CHECKING:
    import onnx

FORMAT = 1
SHIPPED = ("yolox-pro-s", "yolox-pro-nano", "lp-yolo")
OUTLINE_STRIDE = 4
LOGIT_STEP = 1 / 12  # of the outline's logits, which leave the device as int8
METADATA = 14  # the number of ModelProto's field metadata_props
FAINT = 0.2


@dataclass(frozen=True)
class Card:
    architecture: str
    classes: list[str] = field(default_factory=lambda: ["landslide"])
    attention: str = "ca"
    attention_at: str = "dark2"
    resolution: float = 1.5  # metres a pixel
    threshold: float = 0.5  # the default --confidence
    outlines: bool = True  # whether the outline head is trained
    calibration: dict[str, list[float]] = field(default_factory=dict)  # slope and offset on the logit, by mode
    scores: dict[str, float] = field(default_factory=dict)
    credits: str = ""
    ranges: dict[str, list[float]] = field(default_factory=dict)  # of activations, by tensor; INT8 needs them


def calibrated(scores: np.ndarray, slope: float, offset: float) -> np.ndarray:
    """Confidences from the network's scores. The fitted line falls to nothing for faint scores, which in a new region
    are often right. So a score keeps a fifth of its value at least, and a low --confidence still reaches it."""
    return np.maximum(rescale(scores, slope, offset), scores * FAINT)


def score_of(confidence: float, slope: float, offset: float) -> float:
    return min(float(rescale(np.array(confidence), 1 / slope, -offset / slope)), confidence / FAINT)


def rescale(scores: np.ndarray, slope: float, offset: float) -> np.ndarray:
    """A straight line on the scores' logits."""
    scores = np.clip(np.asarray(scores, float), 1e-9, 1 - 1e-9)
    return 1 / (1 + np.exp(-slope * np.log(scores / (1 - scores)) - offset))


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    card: Card
    graph: bytes  # a serialised ONNX model
    stored: bool = False  # read from a file, unlike a snapshot in training, so worth caching

    @property
    def proto(self) -> "onnx.ModelProto":
        """With the card as its metadata. Detection does without it, as onnx takes 0.4 s to import."""
        import onnx

        proto = onnx.load_from_string(self.graph)
        onnx.helper.set_model_props(proto, {"geoslide": json.dumps({"format": FORMAT, **asdict(self.card)})})
        return proto

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.graph if self.stored else self.graph + repr(self.card).encode()).hexdigest()

    def threshold(self, asked: float | None) -> float:
        """The lowest confidence to keep: the user's, or else this model's default."""
        return asked or self.card.threshold

    def save(self, path: Path) -> None:
        with replacing(path) as staged:
            staged.write_bytes(self.proto.SerializeToString())


def load_model(name: PathLike | Model) -> Model:
    """A shipped model by name, or a model file."""
    if isinstance(name, Model):
        return name
    name = SHIPPED[0] if name == "default" else name
    path = Path(str(resources.files("geoslide_models") / f"{name}.onnx") if name in SHIPPED else name)
    advice = f"Give {', '.join(SHIPPED)} or a file made by `geoslide train`."
    try:
        return read_model(path.absolute(), path.stat().st_mtime_ns, path.stat().st_ctime_ns)
    except OSError as error:
        raise GeoslideError(f"Cannot read the model {name}: {cause(error)}. {advice}") from None
    except (DecodeError, LookupError, ValueError, TypeError):
        raise GeoslideError(f"{name} is damaged or is not a geoslide model. {advice}") from None


@lru_cache(1)
def read_model(path: Path, *_stamps: int) -> Model:
    """Kept for the next call, unless the file has changed."""
    graph = path.read_bytes()
    entries = [fields_of(entry.data) for entry in fields_of(graph) if entry.field_number == METADATA]
    fields = json.loads({entry[0].data: entry[-1].data for entry in entries}[b"geoslide"])
    if fields.pop("format") > FORMAT:
        raise GeoslideError(f"The model {path.name} was made by a newer geoslide. Upgrade geoslide to use it.")
    return Model(path.stem, Card(**fields), graph, stored=True)


def fields_of(message: bytes) -> list[Any]:
    return list(UnknownFieldSet(Empty.FromString(message)))
