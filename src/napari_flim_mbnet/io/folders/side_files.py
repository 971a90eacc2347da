"""Masks, overlays and thumbnails that lie among images.

A word in its name does not make a file one. An overlay or a thumbnail needs an image that it
belongs to, and a mask must look like one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.io.folders.names import beginnings, folded, stem
from napari_flim_mbnet.io.images import open_labels

MASK = "mask"
MASK_PREFIXES = r"masks?|labels?"
MASK_WORDS = (
    r"(?:cp[-_ ])?masks?|labels?|lbl|seg|(?:simple[-_ ])?segmentations?|segmented|gt|truth"
    r"|ground[-_ ]?truth|instances?|annotations?|object[-_ ]identities|object[-_ ]predictions"
)
"""What programs put after an image's name for its mask, and people call a folder of masks."""
_WORDS = {
    MASK: MASK_WORDS,
    "overlay": r"overlays?|merged?|composite|(cp[-_ ])?outlines?|cp[-_ ]output|stitchpreview",
    "thumbnail": r"thumbs?|thumbnails?|previews?",
    "result of another program": r"(cp[-_ ])?flows|cellprob|dp|probabilities|uncertainty|saliency",
}
_ENDINGS = {kind: re.compile(rf"(.+?)[-_ .]+(?:{words})") for kind, words in _WORDS.items()}
_FOLDERS = {kind: re.compile(rf"(.*[-_ ])?(?:{words})") for kind, words in _WORDS.items()}
_LOOKED_AT = 3  # files of each kind
_WINDOW = 2048  # pixels a side


def _without_mask_word(name: str) -> str | None:
    """Of a folded stem such as `cell_cp_masks` or `mask_cell`, the image's."""
    found = _ENDINGS[MASK].fullmatch(name) or re.fullmatch(rf"(?:{MASK_PREFIXES})[-_ ](.+)", name)
    return found[1] if found else None


def is_mask_folder(name: str) -> bool:
    return bool(_FOLDERS[MASK].fullmatch(folded(name)))


def side_files(paths: Sequence[Path]) -> dict[Path, str]:
    """Those that are no images to count, each with what it is."""
    names = {path: folded(stem(path)) for path in paths}
    common = _common_folders(paths)
    by_word = {
        path: side_file for path in paths if (side_file := _by_word(path, names[path], common))
    }
    plain = [path for path in paths if path not in by_word]
    if not plain:
        return {}
    stems = Counter(names[path] for path in plain)
    starts = {start for path in plain for start in beginnings(names[path])}

    found: dict[Path, str] = {}
    suspects: dict[tuple[Path, str, bool], list[Path]] = defaultdict(list)
    for path, (kind, owner) in by_word.items():
        has_image = owner in stems or owner in starts
        if kind == MASK:
            suspects[path.parent, path.suffix, has_image].append(path)
        elif has_image:
            found[path] = kind
    # A mask may also have its image's name, with any ending or in any folder.
    for path in plain:
        owner = next((start for start in beginnings(names[path]) if start in stems), "")
        if owner or stems[names[path]] > 1:
            ending = names[path].removeprefix(owner or names[path])
            suspects[path.parent, ending + path.suffix, False].append(path)
    masks = [
        path
        for (_, _, named), group in suspects.items()
        if _are_masks(group, named)
        for path in group
    ]
    if set(plain) <= set(masks):  # flat drawings, and no masks of anything
        return found
    return found | dict.fromkeys(masks, MASK)


def _common_folders(paths: Sequence[Path]) -> set[Path]:
    """The folders that hold all the files. Their names say nothing about any one."""
    folders = {path.parent for path in paths}
    return set.intersection(*({folder, *folder.parents} for folder in folders)) if paths else set()


def _by_word(path: Path, name: str, common: set[Path]) -> tuple[str, str] | None:
    """The kind that its name or folder gives a file, and the name of the image that it is for."""
    if owner := _without_mask_word(name):
        return MASK, owner
    for kind, ending in _ENDINGS.items():
        if found := ending.fullmatch(name):
            return kind, found[1]
    for folder in (folder for folder in path.parents if folder not in common):
        for kind, word in _FOLDERS.items():
            if word.fullmatch(folded(folder.name)):
                return kind, name
    return None


def _are_masks(paths: list[Path], named: bool) -> bool:
    """`named` says that they are called the masks of some images, which asks for less proof."""
    verdicts = [looks_like_labels(path, named) for path in evenly(paths, _LOOKED_AT)]
    known = [verdict for verdict in verdicts if verdict is not None]
    return all(known) if known else named


def looks_like_labels(path: Path, named: bool) -> bool | None:
    """Whether a file consists of patches of one value each. It is None if nothing tells."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return None if named else False  # its patches are never flat
    try:
        image = open_labels(path)
        middle = image.frame(0).plane(image.length("Z") // 2)
        planes = middle.window(slice(_WINDOW), slice(_WINDOW)).planes()
    except InputError:
        return None
    values = np.tensordot(256.0 ** np.arange(len(planes[:3])), planes[:3], 1)
    return is_patchy(values, named)


def is_patchy(values: np.ndarray, named: bool) -> bool | None:
    """Whether most pixels off the background equal their neighbour, which noise would prevent."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) == 1 or values.shape[-1] == 1:
        return None
    background = levels[counts.argmax()] if named else 0
    objects = values[..., :-1] != background
    alike = (values[..., :-1] == values[..., 1:])[objects].mean() if objects.any() else 1
    if named:  # a mask of single points has no patches, but hardly any pixels
        return bool(alike > 0.5 or len(levels) <= 4 or objects.mean() < 0.01)
    return bool(alike > 0.75 and not objects.all())
