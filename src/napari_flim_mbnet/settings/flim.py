"""The settings of a FLIM network."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from napari_flim_mbnet.settings.base import Settings


class FlimSettings(Settings):
    """How to learn from markers. The defaults need no tuning; `paper` is the published method."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "decoder": "mean",
            "max_kernels": 200,
            "pool_size": 3,
            "strides": (2, 2, 1, 1),
        }
    }

    encoder: Literal["bofp", "cluster"] = Field(
        "bofp",
        description="bofp picks feature points once (Bag of Feature Points); "
        "cluster groups the marked patches anew in each block.",
    )
    object_diameter: float | None = Field(
        None,
        ge=3,
        le=4000,
        description="A typical object's diameter in pixels. Unset, it comes from the markers.",
    )
    threshold: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="With the learned decoder: the score that an object needs. A lower one misses "
        "fewer objects, and finds more false ones. Unset, the model chooses.",
    )
    class_names: tuple[str, ...] = Field(
        (), description="Names for the values 1, 3, 4 and so on of marker images."
    )
    blocks: int = Field(4, ge=1, le=6, description="The number of convolutional blocks.")
    kernel_size: Literal[1, 3, 5, 7] = Field(3, description="A kernel's side in pixels.")
    dilation: int = Field(1, ge=1, le=16, description="The spacing of a kernel's taps in pixels.")
    kernels_per_marker: int = Field(2, ge=1, le=16, description="The kernels that a marker gives.")
    max_kernels: int = Field(
        12, ge=2, le=512, description="The most kernels in a block, however many markers there are."
    )
    pooling: Literal["average", "max"] = Field("average", description="The kind of pooling.")
    pool_size: int = Field(2, ge=1, le=7, description="A pooling window's side in pixels.")
    strides: tuple[Annotated[int, Field(ge=1, le=4)], ...] = Field(
        (2,), min_length=1, description="Each block's pooling stride. The last one repeats."
    )
    marker_radius: float = Field(
        3, ge=0, le=32, description="The radius in pixels of the disk that a click marks."
    )
    decoder: Literal["learned", "contour", "mean"] = Field(
        "learned",
        description="learned uses a pretrained network, for objects of any shape; contour traces "
        "round outlines; mean is the paper's adaptive decoder, with Otsu's threshold and an area "
        "filter. The settings of blocks, kernels and pooling are for the last two.",
    )
    refine: bool = Field(
        False, description="With the learned decoder: redraw the outlines with Dynamic Trees."
    )
    dynamic_trees: bool = Field(
        True, description="With the mean decoder: redraw the outlines with Dynamic Trees."
    )
    min_area: int = Field(
        1000, ge=0, description="With the mean decoder: the smallest object in pixels."
    )
    max_area: int = Field(
        9000, ge=1, description="With the mean decoder: the largest object in pixels."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same model.")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.min_area > self.max_area:
            raise ValueError("min_area is above max_area. Lower it")
        if self.decoder == "mean" and self.object_diameter:
            raise ValueError("The mean decoder takes no object_diameter. Set min_area and max_area")
        for name in ("dynamic_trees", "min_area", "max_area"):
            if (
                self.decoder != "mean"
                and getattr(self, name) != FlimSettings.model_fields[name].default
            ):
                raise ValueError(f"{name} belongs to the mean decoder. Choose the preset paper")
        return self

    @property
    def margin(self) -> int:
        """How many pixels a kernel reaches from its middle."""
        return self.kernel_size // 2 * self.dilation

    def stride(self, block: int) -> int:
        """The pooling stride of a block, counted from 0."""
        return self.strides[min(block, len(self.strides) - 1)]


class GridSettings(Settings):
    """The architectures that a search tries. The defaults are the FLIM paper's."""

    try_kernel_sizes: tuple[int, ...] = Field(
        (3, 5, 7), min_length=1, description="The kernel sizes to try."
    )
    try_kernels_per_marker: tuple[int, ...] = Field(
        (1, 2, 3, 4), min_length=1, description="The numbers of kernels per marker to try."
    )
    try_blocks: tuple[int, ...] = Field(
        (1, 2, 3, 4), min_length=1, description="The numbers of blocks to try."
    )
