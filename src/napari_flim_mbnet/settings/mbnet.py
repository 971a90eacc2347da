"""Settings of an MBnet: its layers, its training, and how its output becomes objects."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from napari_flim_mbnet.settings.base import Settings

_LAYER = r"((conv|separable|pointwise|stride):[1-9][0-9]?|depthwise|pool|nearest|up)"
_LAYERS = rf"^({_LAYER}( {_LAYER}){{0,15}})?$"

_STEPS = 4000
_RETRAINING_STEPS, _STEPS_AN_IMAGE = 400, 150

_PAPER: dict[str, Any] = {
    "foreground": "depthwise pointwise:1",
    "encoder": "conv:1 conv:2 pool depthwise separable:4 nearest",
    "bottleneck": "depthwise separable:9",
    "decoder": "depthwise separable:4 up depthwise separable:2 up",
    "shortcuts": False,
    "leak": 0.3,
    "input_size": 500,
    "separate": False,
    "epochs": 100,
    "batch_size": 10,
    "learning_rate": 0.01,
    "optimiser": "adam",
    "anneal": False,
    "batch_norm": False,
    "focus": 2,
    "balance": 0.25,
}
_ABLATIONS: dict[str, dict[str, Any]] = {
    "a1": {"foreground": ""},
    "a2": {"encoder": "depthwise separable:4 nearest", "decoder": "depthwise separable:4 up"},
    "a3": {"encoder": "conv:1 conv:2 pool", "decoder": "depthwise separable:2 up"},
    "a4": {"bottleneck": ""},
    "a5": {"foreground": "depthwise"},
}


class MbnetSettings(Settings):
    """How an MBnet is built, trained and read."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": _PAPER,
        **{f"paper-{name}": _PAPER | change for name, change in _ABLATIONS.items()},
    }
    architecture: ClassVar[tuple[str, ...]] = (
        "foreground",
        "encoder",
        "bottleneck",
        "decoder",
        "shortcuts",
        "leak",
        "input_size",
        "separate",
    )
    """The settings that give weights their meaning, so that retraining cannot change them."""

    steps: int = Field(
        0,
        ge=0,
        le=1_000_000,
        description=f"Training steps, of one batch each. 0 takes {_STEPS}, or fewer when a model "
        "is retrained on a few images.",
    )
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed gives the same model.")
    partly_labelled: bool = Field(
        False,
        description="Only some objects are painted: learn from them and a rim around them alone.",
    )
    frozen: float = Field(
        0, ge=0, lt=1, description="When retraining, the share of the first layers that stay fixed."
    )
    caution: float = Field(
        0.35,
        ge=0,
        lt=1,
        description="After retraining on a few images, the weights go up to this share of the way "
        "back, so that other images lose nothing.",
    )
    grey_first: bool = Field(
        False, description="Train on grey copies of the images first, then as long again in colour."
    )
    size_range: float = Field(
        1.3, ge=1, le=3, description="Training crops are enlarged or reduced by up to this factor."
    )
    stain_range: float = Field(
        1.5, ge=0, le=4, description="How strongly the contrast, colour and noise of crops vary."
    )

    epochs: int = Field(
        0, ge=0, le=100_000, description="Passes over the images. Above 0, they replace the steps."
    )
    batch_size: int = Field(8, ge=1, le=256, description="Crops or images in a step.")
    crop_size: int = Field(64, ge=32, le=512, description="A crop's side, in working pixels.")
    learning_rate: float = Field(0.01, gt=0, le=1, description="The highest learning rate.")
    optimiser: Literal["muon", "adam"] = Field(
        "muon", description="Muon learns the layers that mix channels in fewer steps than Adam."
    )
    anneal: bool = Field(True, description="Warm the learning rate up, then lower it to zero.")
    batch_norm: bool = Field(
        True, description="Train with batch normalisation, and fold it into the weights afterwards."
    )
    focus: float = Field(0, ge=0, le=5, description="The focal loss's gamma; 0 is cross-entropy.")
    balance: float = Field(
        0.5, gt=0, lt=1, description="The focal loss's alpha: the weight of objects, out of 1."
    )

    foreground: str = Field(
        "stride:24", pattern=_LAYERS, description="The foreground module's layers."
    )
    encoder: str = Field(
        "separable:24 pool separable:24 separable:24 pool",
        pattern=_LAYERS,
        description="The encoder's layers.",
    )
    bottleneck: str = Field(
        "separable:24 separable:24", pattern=_LAYERS, description="The bottleneck's layers."
    )
    decoder: str = Field(
        "up separable:24 up separable:24", pattern=_LAYERS, description="The decoder's layers."
    )
    shortcuts: bool = Field(
        True, description="Add the encoder's maps to the decoder's, and layers' inputs to outputs."
    )
    leak: float = Field(0.1, ge=0, lt=1, description="The leaky ReLU's slope below zero.")
    input_size: int = Field(
        0,
        ge=0,
        le=4096,
        description="Resize images to this side, in pixels, and train on them whole. "
        "With 0 the scale suits the objects, exposure is levelled, and training takes crops.",
    )
    working_diameter: float = Field(
        24, ge=8, le=64, description="Images shrink until objects are about this many pixels wide."
    )

    separate: bool = Field(
        True, description="Split touching objects by a second output. Otherwise: Otsu and blobs."
    )

    @property
    def layers(self) -> list[tuple[str, str, int]]:
        """Each layer's module, kind and output channels (0 where they are its input's)."""
        return [
            (module, kind, int(width or 0))
            for module in ("foreground", "encoder", "bottleneck", "decoder")
            for kind, _, width in (word.partition(":") for word in getattr(self, module).split())
        ]

    def steps_for(self, images: int, retraining: bool) -> int:
        """The steps to train for on so many images."""
        usual = min(_RETRAINING_STEPS + _STEPS_AN_IMAGE * images, _STEPS) if retraining else _STEPS
        return self.epochs * -(-images // self.batch_size) or self.steps or usual

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        depth = 0
        for index, (_, kind, _) in enumerate(self.layers):
            depth += (kind in ("pool", "nearest")) - (kind == "up")
            if kind == "stride" and index:
                raise ValueError("Only the first layer can be a stride")
            if not 0 <= depth <= 4:
                break
        if depth:
            raise ValueError("Each pool or nearest layer, four deep at most, needs an up after it")
        return self
