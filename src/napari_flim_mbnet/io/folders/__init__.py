"""A folder as an experiment: its images, and what every other file in it is."""

from napari_flim_mbnet.io.folders.discovery import Images, find_images, find_joined
from napari_flim_mbnet.io.folders.experiment import Experiment
from napari_flim_mbnet.io.folders.names import folded, stem
from napari_flim_mbnet.io.folders.walk import is_hidden

__all__ = [
    "Experiment",
    "Images",
    "find_images",
    "find_joined",
    "folded",
    "is_hidden",
    "stem",
]
