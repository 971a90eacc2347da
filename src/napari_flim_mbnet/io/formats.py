"""Which reader a file gets, and the image formats that have none."""

import os
from importlib import import_module
from pathlib import Path
from types import ModuleType

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.readers.contents import CONVERT

_READERS = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "pictures"),
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk"), "tiff"),
    **dict.fromkeys((".svs", ".ndpi", ".scn", ".qptiff"), "tiff"),
    ".zarr": "ome_zarr",
    ".czi": "czi",
    ".nd2": "nd2",
    ".lif": "lif",
}
_OPTIONAL = {"czi": "pylibCZIrw", "nd2": "nd2", "lif": "liffile"}
IMAGE_SUFFIXES = tuple(_READERS)

_MICROSCOPE_FORMATS = {
    "an Imaris file": ".ims",
    "an Olympus file": ".oib .oif .oir .vsi",
    "a Zeiss AxioVision file": ".zvi",
    "a Leica file other than LIF": ".lof .xlef",
    "a Ventana slide, whose tiles overlap": ".bif",
    "a 3DHISTECH slide": ".mrxs",
    "a Hamamatsu slide other than NDPI": ".vms .vmu",
    "a Philips slide": ".isyntax",
    "a DeltaVision file": ".dv .r3d",
    "an ICS file": ".ics",
    "an Opera file": ".flex",
    "a SlideBook file": ".sld .sldy",
    "a Volocity file": ".mvd2",
    "a Bio-Rad file": ".pic",
    "a Gatan file": ".dm3 .dm4",
    "an MRC file": ".mrc",
    "a DICOM file": ".dcm",
    "a NIfTI or NRRD file": ".nii .nii.gz .nrrd",
    "a JPEG 2000 file": ".jp2 .j2k",
}
_PHOTO_FORMATS = (".heic", ".heif", ".avif", ".webp", ".dng", ".cr2", ".cr3", ".nef", ".arw")
UNREADABLE = {
    **{
        suffix: f"is {what}, which cannot be read here. {CONVERT}"
        for what, suffixes in _MICROSCOPE_FORMATS.items()
        for suffix in suffixes.split()
    },
    **dict.fromkeys(
        _PHOTO_FORMATS,
        "is a kind of photo that cannot be read here. Export it as TIFF or PNG in a photo program.",
    ),
}
"""By suffix, what to say of a file that surely holds an image. In a run it is a failure."""
MAY_HOLD_IMAGES = (".h5", ".hdf5", ".npy", ".npz", ".mat", ".gif", ".avi", ".mp4", ".mov")
"""These are as often results or presentations, so a folder's are passed over."""


def is_zarr(path: Path) -> bool:
    marks = (os.path.exists(path / name) for name in ("zarr.json", ".zgroup"))  # noqa: PTH110
    return path.suffix.lower() == ".zarr" or any(marks)


def reader_for(path: Path) -> ModuleType:
    """The module of `io.readers` for a file. One of unknown suffix may be a PNG, JPEG or BMP."""
    file_name = path.name.lower()
    for suffix, refusal in UNREADABLE.items():
        if file_name.endswith(suffix):
            raise InputError(f"{path} {refusal}")
    if file_name.endswith(MAY_HOLD_IMAGES):
        raise InputError(f"{path} is a kind of file that cannot be read here. {CONVERT}")
    name = "ome_zarr" if path.is_dir() else _READERS.get(path.suffix.lower(), "pictures")
    try:
        return import_module(f"napari_flim_mbnet.io.readers.{name}")
    except ImportError as error:
        if name not in _OPTIONAL:
            raise
        raise InputError(
            f"{path} is a {name.upper()} file, but the reader for those is missing ({error}). "
            f"Install it: pip install {_OPTIONAL[name]}"
        ) from error
