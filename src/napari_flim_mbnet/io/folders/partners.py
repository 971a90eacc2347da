"""Pairing images with their marker files and masks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders.names import absolute, folded, stem
from napari_flim_mbnet.io.folders.side_files import is_mask_folder, looks_like_labels
from napari_flim_mbnet.io.folders.walk import list_folder
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES
from napari_flim_mbnet.io.images import ImageFile

Named = Sequence[str] | Mapping[str, ImageFile]
"""The names of some images, or better the images by name."""
_PLAIN_FOLDER = re.compile(r"images?|imgs?|raw|markers?|points|rois?|geojson")


class PartnerKind(NamedTuple):
    """A kind of file that belongs to an image."""

    noun: str
    suffixes: tuple[str, ...]
    before: str
    after: str
    """Regexes of the words that programs put before and after the image's name."""


class Partner(NamedTuple):
    path: Path
    name: str
    """The name that it has, or that it states for its image, without a suffix of its own."""
    folders: tuple[str, ...] = ()
    """The sub-folders in which it lies."""
    entry: int | None = None
    """Its number within a file that serves many images."""


def files_in(folder: str | Path, kind: PartnerKind) -> list[Partner]:
    """The files of a kind in a folder and its sub-folders, or the one file that is given."""
    root = Path(folder)
    if root.is_file():
        return [Partner(root, stem(root, kind.suffixes))]
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder with the {kind.noun}s.")
    listing = list_folder(root)
    for unreadable, cause in listing.unreadable.items():
        raise InputError(
            f"{unreadable} cannot be searched ({cause}). Ask for the right to read it."
        )
    return [
        Partner(path, stem(path, kind.suffixes), path.relative_to(root).parent.parts)
        for path in listing.files
        if path.name.lower().endswith(kind.suffixes)
    ]


def pair(
    images: Named, partners: Sequence[Partner], kind: PartnerKind, where: str | Path
) -> dict[str, Partner]:
    """For each image that has one, its partner. `where` they were found is for messages."""
    files = images if isinstance(images, Mapping) else {}
    own_files = {absolute(path) for file in files.values() for path in file.paths}
    with_word = re.compile(rf"(?:{kind.before})[-_ ](.+)|(.+?)[-_ .]+(?:{kind.after})")
    by_name: dict[str, list[Partner]] = defaultdict(list)
    among_images = False
    for partner in partners:
        word = with_word.fullmatch(folded(partner.name))
        # A mask that is itself given as an image must not pair with itself.
        if absolute(partner.path) not in own_files:
            for name in filter(None, (folded(partner.name), *(word.groups() if word else ()))):
                by_name[name].append(partner)
        among_images |= bool(word) or any(_PLAIN_FOLDER.fullmatch(f) for f in partner.folders)

    paired: dict[str, Partner] = {}
    owners: dict[Partner, str] = {}
    for name in images:
        if found := _partner_of(name, files.get(name), by_name, among_images):
            if owners.setdefault(found, name) != name:
                raise InputError(
                    f"{found.path} could belong to several images: {owners[found]} and {name}. "
                    f"Name it {name}{found.path.suffix}, or rename the images."
                )
            paired[name] = found
    if not paired:
        raise InputError(
            f"{where} has no {kind.noun} for any of the images. Name each after its image, "
            f"such as {next(iter(images))}{kind.suffixes[0]}."
        )
    return paired


def _partner_of(
    name: str, file: ImageFile | None, by_name: Mapping[str, list[Partner]], among_images: bool
) -> Partner | None:
    folders = absolute(file.path).parent.parts if file else PurePosixPath(name).parent.parts
    for spelling in _spellings(name, file):
        fitting = [
            partner
            for partner in by_name.get(folded(spelling), ())
            if _lies_alike(partner, folders)
        ]
        if among_images or len(fitting) > 1:
            fitting = [partner for partner in fitting if not is_photograph(partner.path)]
        ranks = [_rank(partner, folders) for partner in fitting]
        match [partner for partner, rank in zip(fitting, ranks, strict=True) if rank == min(ranks)]:
            case [only]:
                return only
            case [first, second, *_]:
                raise InputError(
                    f"{first.path} and {second.path} both belong to {name}. Remove one."
                )
    return None


def _spellings(name: str, file: ImageFile | None) -> list[str]:
    """What a partner may be called, the most exact first."""
    last = PurePosixPath(name).name
    spellings = [last]
    if last.lower().endswith(IMAGE_SUFFIXES):
        spellings.append(stem(Path(last)))
    if file is None:
        return [*spellings, *(last + suffix for suffix in IMAGE_SUFFIXES)]
    if file.parts or stem(file.path) == last:
        spellings += [file.path.name, *(stem(part.path) for part in file.parts)]
    return spellings


def _telling(folders: Iterable[str]) -> list[str]:
    """Without those such as `images` and `masks`, in which the two always differ."""
    names = map(folded, folders)
    return [name for name in names if not (is_mask_folder(name) or _PLAIN_FOLDER.fullmatch(name))]


def _lies_alike(partner: Partner, image_folders: Sequence[str]) -> bool:
    """Whether the shorter of their two paths is the end of the longer."""
    pairs = zip(_telling(partner.folders)[::-1], _telling(image_folders)[::-1], strict=False)
    return all(folder == other for folder, other in pairs)


def _rank(partner: Partner, image_folders: Sequence[str]) -> tuple[int, int, bool, bool]:
    """The lowest wins: the same sub-folders as the image, and then a label image before others."""
    depth = len(_telling(partner.folders))
    shared = min(depth, len(_telling(image_folders)))
    name = partner.path.name.lower()
    # Cellpose and ilastik write these beside the masks that can be read.
    return -shared, depth, name.endswith((".npy", ".h5")), name.endswith("_rois.zip")


def is_photograph(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith((".jpg", ".jpeg")):
        return True
    return name.endswith(IMAGE_SUFFIXES) and looks_like_labels(path, named=True) is False
