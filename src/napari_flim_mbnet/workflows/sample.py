"""A real micrograph with markers, which needs no download."""

from importlib.resources import files
from pathlib import Path

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.io.images import read_image
from napari_flim_mbnet.io.labels.markers import read_markers

SAMPLE_IMAGE = Path(str(files("skimage.data") / "ihc.png"))
SAMPLE_MARKERS = Path(str(files("napari_flim_mbnet") / "sample" / "ihc.csv"))


def sample() -> tuple[Image, Markers]:
    """Colonic glands with haematoxylin-stained nuclei, and model-labelled clicks on some nuclei."""
    return read_image(SAMPLE_IMAGE), read_markers(SAMPLE_MARKERS)
