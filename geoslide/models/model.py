"""A model is one ONNX file, whose metadata holds its `Card`. See docs/formats.md."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoslide.common.errors import GeoslideError, cause
from geoslide.common.files import PathLike, replacing
from geoslide.geometry.scale import Scale
from geoslide.models.cache import cached

if TYPE_CHECKING:
    import onnx

FORMAT = 2
SHIPPED = ("yolox-pro-dino", "yolox-pro-s", "yolox-pro-nano", "lp-yolo")  # the default comes first
OUTLINE_STRIDE = 4
TRANSFORMER_WINDOW = 384  # pixels a side
HEAD_WIDTH = 64  # channels of a transformer's attention head
LOGIT_STEP = 1 / 12  # of the outline's logits, which leave the device as int8


@dataclass(frozen=True)
class Card:
    architecture: str
    classes: list[str] = field(default_factory=lambda: ["landslide"])
    attention: str = "ca"
    attention_at: str = "dark2"
    layers: list[list[int]] = field(default_factory=list)  # if pruned: its transformer's heads and hidden units
    resolution: float = Scale().finest  # metres a pixel that finer imagery is averaged to
    enlarged_to: float = Scale().coarsest  # and that coarser imagery is enlarged to
    pixel_sizes: list[float] = field(default_factory=list)  # the finest and coarsest imagery that it learnt from
    threshold: float = 0.5  # the default --confidence
    outlines: bool = True  # whether the outline head is trained
    calibration: dict[str, list[float]] = field(default_factory=dict)  # slope and offset on the logit, by mode
    scores: dict[str, float] = field(default_factory=dict)
    credits: str = ""
    ranges: dict[str, list[float]] = field(default_factory=dict)  # of activations, by tensor; INT8 needs them

    @property
    def window(self) -> int | None:
        """The side of the squares that its transformer sees one by one, if it has one."""
        return TRANSFORMER_WINDOW if self.architecture == "yolox-pro-dino" else None

    @property
    def scale(self) -> Scale:
        """Imagery may be twice as coarse as the model works, or as coarse as any that it learnt from."""
        return Scale(self.resolution, self.enlarged_to, max([2 * self.enlarged_to, *self.pixel_sizes]))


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
        return digest_of(self.graph if self.stored else self.graph + repr(self.card).encode())

    def threshold(self, asked: float | None) -> float:
        """The lowest confidence to keep: the user's, or else this model's default."""
        return asked or self.card.threshold

    def save(self, path: Path, overwrite: bool = True) -> None:
        with replacing(path, overwrite) as staged:
            staged.write_bytes(self.proto.SerializeToString())


@lru_cache(1)
def digest_of(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()


def model_path(name: PathLike) -> Path:
    name = SHIPPED[0] if name == "default" else name
    return Path(str(resources.files("geoslide_models") / f"{name}.onnx") if name in SHIPPED else name)


def load_model(name: PathLike | Model) -> Model:
    """A shipped model by name, or a model file."""
    if isinstance(name, Model):
        return name
    path = model_path(name)
    advice = f"Give {', '.join(SHIPPED)} or a file made by `geoslide train`."
    try:
        return read_model(path.absolute(), path.stat().st_mtime_ns, path.stat().st_ctime_ns)
    except OSError as error:
        raise GeoslideError(f"Cannot read the model {name}: {cause(error)}. {advice}") from None
    except (LookupError, ValueError, TypeError):
        raise GeoslideError(f"{name} is damaged or is not a geoslide model. {advice}") from None


@lru_cache(1)
def read_model(path: Path, *_stamps: int) -> Model:
    """Kept for the next call, unless the file has changed."""
    graph = path.read_bytes()
    fields = json.loads(cached(f"card {digest_of(graph)}", lambda: card_text(graph)))
    version = fields.pop("format")
    if version > FORMAT:
        raise GeoslideError(f"The model {path.name} was made by a newer geoslide. Upgrade geoslide to use it.")
    return Model(path.stem, Card(**from_format_1(fields) if version == 1 else fields), graph, stored=True)


def card_text(graph: bytes) -> bytes:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        entries = onnx.load_from_string(graph).metadata_props
    except DecodeError as error:
        raise ValueError from error
    return {entry.key: entry.value for entry in entries}["geoslide"].encode()


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Those models learnt coarse imagery at 5 m, unless they were trained at a coarser --resolution."""
    return fields | {"enlarged_to": max(5.0, fields["resolution"])}
