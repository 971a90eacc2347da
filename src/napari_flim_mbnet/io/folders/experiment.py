"""What was found in a folder, and the line that says so."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.io.folders.instruments import USER
from napari_flim_mbnet.io.images import ImageFile

_MOST_OPENED = 3  # images, to learn their channels
_DYE_AT_END = re.compile(
    r"(.+[-_ ])(dapi|hoechst|[cgry]fp|fitc|tritc|mcherry|cy[357]|bf|dic|phase|red|green|blue|c\d)",
    re.IGNORECASE,
)
_PLURALS = {"copy": "copies", "way": "ways"}


class Experiment(dict[str, ImageFile]):
    """The images by name. Those that cannot be read are among them, and fail when they are read."""

    def __init__(
        self,
        images: Mapping[str, ImageFile],
        passed_over: Mapping[Path, str] | None = None,
        instruments: Iterable[str] = (),
    ) -> None:
        super().__init__(images)
        self.passed_over = dict(sorted((passed_over or {}).items()))
        """Each other file, or whole folder, with the reason."""
        self.instruments = sorted(set(instruments))
        """Those by whose way of naming files were put together."""

    def summary(self) -> str:
        """One line on the images, their channels and groups, and on what was passed over."""
        readable = [file for file in self.values() if not file.problem]
        sentences = [
            f"Found {_counted(len(readable), 'image')}{_channels(readable)}{_groups(readable)}"
        ]
        if joined := {path for file in readable if file.parts for path in file.paths}:
            ways = " and ".join(
                instrument if instrument == USER else f"{instrument} names"
                for instrument in self.instruments
            )
            sentences[0] += f", put together from {len(joined):,} files" + (ways and f" by {ways}")
        if unreadable := [file.path for file in self.values() if file.problem]:
            sentences.append(f"{len(unreadable):,} more cannot be read ({_example(unreadable)})")
        by_reason = defaultdict(list)
        for path, reason in self.passed_over.items():
            by_reason[reason].append(path)
        if by_reason:
            kinds = (
                f"{_counted(len(paths), why)} ({_example(paths)})"
                for why, paths in by_reason.items()
            )
            sentences.append(f"Passed over {', '.join(kinds)}")
        if pair := _channel_files([name for name, file in self.items() if not file.parts]):
            sentences.append(
                f"If {pair[0]} and {pair[1]} are channels of one image, set the name pattern to "
                f"*{pair[2]}{{channel}}"
            )
        return ". ".join(sentences) + "."


def _channel_files(names: list[str]) -> tuple[str, str, str] | None:
    """Two names that differ only in a dye at their end, and the separator before it."""
    first: dict[str, str] = {}
    for name in names:
        found = _DYE_AT_END.fullmatch(name)
        if found and first.setdefault(found[1], name) != name:
            return first[found[1]], name, found[1][-1]
    return None


def _channels(files: list[ImageFile]) -> str:
    kinds = set()
    for file in evenly(files, _MOST_OPENED):
        with suppress(InputError):  # a run reports it
            kinds.add(file.read(lazily=True).channel_labels)
    if not kinds:
        return ""
    *fewer, most = sorted({len(labels) for labels in kinds})
    text = " or ".join([*map(str, fewer), _counted(most, "channel")])
    labels = next(iter(kinds))
    named = len(kinds) == 1 and labels[0] != "channel1" and len(labels) <= 6
    return f" of {text}" + (f" ({', '.join(labels)})" if named else "")


def _groups(files: list[ImageFile]) -> str:
    if files and all(file.well for file in files):
        return f" in {_counted(len({file.well for file in files}), 'well')}"
    folders = {file.path.parent for file in files}
    return f" in {len(folders):,} folders" if len(folders) > 1 else ""


def _counted(number: int, noun: str) -> str:
    """Such as "2 results of another program". The noun ends where `of`, `for` or `to` begins."""
    words = noun.split()
    joints = [index for index, word in enumerate(words) if word in ("of", "for", "to", "that")]
    last = min(joints, default=len(words)) - 1
    if number != 1:
        words[last] = _PLURALS.get(words[last], f"{words[last]}s")
    return f"{number:,} {' '.join(words)}"


def _example(paths: list[Path]) -> str:
    name = paths[0].name.encode(errors="replace").decode()
    return name + (", ..." if len(paths) > 1 else "")
