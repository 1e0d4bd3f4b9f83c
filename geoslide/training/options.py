"""The options of `train`, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from geoslide.common.files import PathLike
from geoslide.common.options import ReadOptions, check_choice, check_device, require
from geoslide.training import recipes


@dataclass(frozen=True)
class TrainOptions(ReadOptions):
    """See docs/training.md. `truth` and `aoi` are paths or GeoDataFrames."""

    from_: PathLike | None = None
    arch: str | None = None
    attention: str | None = None
    attention_at: str | None = None
    minutes: float | None = None
    epochs: int | None = None
    truth: Any = None
    aoi: Any = None
    val: PathLike | None = None
    hold_out: Sequence[str] = ()
    recipe: str = "default"
    teacher: PathLike | None = None
    batch: int | None = None
    seed: int = 0
    compile: bool = False
    device: str = "auto"
    overwrite: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not (self.from_ and self.arch), "Give --from to fine-tune or --arch to train anew, not both.")
        require(self.minutes is None or self.epochs is None, "Give --minutes or --epochs, not both.")
        amounts = [amount for amount in (self.minutes, self.epochs, self.batch) if amount is not None]
        require(all(amount > 0 for amount in amounts), "--minutes, --epochs and --batch must be above 0.")
        require(0 <= self.seed < 2**32, "--seed must be from 0 to 4,294,967,295.")
        if self.attention or self.attention_at:
            require(str(self.arch).startswith("yolox"), "--attention needs a YOLOX-Pro --arch.")
        if self.arch:
            check_choice("arch", self.arch, recipes.ARCHITECTURES)
        check_choice("attention", self.attention or "ca", recipes.ATTENTIONS)
        check_choice("attention-at", self.attention_at or "dark2", recipes.ATTENTION_PLACES)
        check_choice("recipe", self.recipe, list(recipes.RECIPES))
        check_device(self.device)
