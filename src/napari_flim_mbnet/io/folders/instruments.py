"""How instruments, and users by a pattern, name a file for each channel, plane or time point."""

import re
from pathlib import Path
from typing import NamedTuple

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders.names import absolute, stem
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES
from napari_flim_mbnet.io.readers.contents import well_name
from napari_flim_mbnet.io.readers.joined import Part


class Naming(NamedTuple):
    """The regex is searched in the whole path, without the file's suffix.

    Files are one image if they differ only in the groups `channel`, `z`, `t` and `extra`. A group
    that can stand in two places has a second name that ends in `_`.
    """

    instrument: str
    regex: re.Pattern[str]


def _naming(instrument: str, regex: str) -> Naming:
    return Naming(instrument, re.compile(f"/{regex}$", re.IGNORECASE))


# Rows after P exist only on plates of 1,536 wells. At the end of a name, T01 or Z01 is no well.
_WELL = r"(?-i:(?P<row>[A-P]|(?:[Q-Z]|A[A-F])(?=\d\d(?:_[swT]|f)\d)))(?P<column>\d{2})"
_UUID = r"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}"
_POSITION_FOLDER = r"(?:[^/]*?(?<![A-Z])(?P<row>[A-P])(?P<column>\d{1,2})-Site_\d+/)?"
INSTRUMENTS = (
    _naming(  # r01c02f03p04-ch1sk5fk1fl1
        "Operetta",
        r"r(?P<row>\d+)c(?P<column>\d+)f\d+p(?P<z>\d+)-ch(?P<channel>\d+)"
        r"(?:sk(?P<t>\d+)(?:(?P<extra>fk1fl1)|fk\d+fl\d+)|t(?P<t_>\d+))",
    ),
    _naming(  # plate_A02_T0005F003L01A01Z04C01, where A is the action that took it
        "Yokogawa",
        rf"(?:[^/]*_)?{_WELL}_T(?P<t>\d+)F\d+L\d+(?P<extra>A\d+)Z(?P<z>\d+)C(?P<channel>\d+)",
    ),
    _naming("Yokogawa", r"W\d+F\d+T(?P<t>\d+)Z(?P<z>\d+)C(?P<channel>\d+)"),
    _naming(  # scan_Plate_R_p05_z04_0_A02f03d1
        "EVOS",
        r"[^/]*_(?P<rendering>T?[RDM])\d*_p(?P<t>\d+)(?:_z(?P<z>\d+))?"
        rf"_\d+_{_WELL}f\d+d(?P<channel>\d+)",
    ),
    _naming(  # sample_0003_DAPI, after the light cube
        "EVOS", r"[^/]*_\d{4}_(?P<channel>DAPI|[CGRY]FP|TagBFP|Tx ?Red|Texas ?Red|Cy[57]|Trans)"
    ),
    _naming(  # Pos3/img_channel001_position003_time000000005_z004
        "Micro-Manager",
        rf"{_POSITION_FOLDER}(?P<extra>img)_channel(?P<channel>\d+)_position\d+"
        r"_time(?P<t>\d+)_z(?P<z>\d+)",
    ),
    _naming(  # Pos3/img_000000005_DAPI_004
        "Micro-Manager",
        rf"{_POSITION_FOLDER}(?P<extra>img)_(?P<t>\d{{9}})_(?P<channel>[^/]*)_(?P<z>\d{{3}})",
    ),
    _naming(  # TimePoint_5/ZStep_4/plate_A02_s3_w1, often with an ID
        "ImageXpress",
        r"(?:TimePoint_(?P<t>\d+)/)?(?:ZStep_(?P<z>\d+)/)?"
        rf"(?:[^/]*?_)??(?:t(?P<t_>\d+)_)?{_WELL}(?:_s\d+)?(?:_w(?P<channel>\d\d??))?"
        rf"(?:_z(?P<z_>\d+))?(?P<thumbnail>_thumb)?(?P<extra>{_UUID})?",
    ),
    _naming(  # sample_w1DAPI_s3_t5
        "MetaMorph",
        r"[^/]*_w(?P<channel>\d+[ -]?[A-Z][^/_]*)(?:_s\d+)?(?P<thumbnail>_thumb)?(?:_t(?P<t>\d+))?",
    ),
    _naming(  # sample_T0005_XY02_00003_Z004_CH1
        "Keyence or Leica",
        r"(?:T(?P<t_>\d{4})/)?[^/]*?(?:_T(?P<t>\d{2,}))?(?:_XY\d+)?(?:_\d{5})?"
        r"(?:_Z(?P<z>\d+))?_CH(?P<channel>\d+|F)",
    ),
)
USER = "your pattern"
_VARYING = ("channel", "z", "t", "extra", "thumbnail")
_LEAD = re.compile(  # what leads up to a number, as `_w` or `-ch` do
    r"[-_ .]*(?:(?<![a-z])"
    r"(?P<letters>[a-z]{1,2}|channel|plane|slice|time|frame|timepoint_|zstep_))?$",
    re.IGNORECASE,
)


class ParsedName(NamedTuple):
    instrument: str
    variant: str
    """Together with `place`, it is the same for all files of one image, and for no other."""
    place: Path
    """The path without the channel, plane and time point. It ends in the image's name."""
    well: str
    part: Part
    groups: dict[str, str]


def namings_for(pattern: str) -> tuple[Naming, ...]:
    """The instruments', or the user's in their place."""
    if pattern.strip().lower() in ("", "none"):
        return () if pattern.strip() else INSTRUMENTS
    pieces = re.split(r"\{([^{}]*)\}", pattern.replace("\\", "/"))
    texts, fields = pieces[::2], [field.strip().lower() for field in pieces[1::2]]
    if not {"channel", "z", "t", "well"} & set(fields) or len(set(fields)) < len(fields):
        raise InputError(
            f"The name pattern {pattern} needs {{channel}}, {{z}}, {{t}} or {{well}}, each at most "
            "once, as in {well}_*_{channel}_t{t}."
        )
    if texts[-1].lower().endswith(IMAGE_SUFFIXES):
        texts[-1] = stem(Path(f"x{texts[-1]}"))[1:]
    known = {
        "z": r"(?P<z>\d+)",
        "t": r"(?P<t>\d+)",
        "well": r"(?P<row>[A-Z]{1,2})(?P<column>\d{1,2})",
        "channel": r"(?P<channel>[^/]+?)",
    }
    # A star takes as much as it can, so that `*_{channel}` finds the last word of any name.
    regexes = ["[^/]*".join(map(re.escape, re.split(r"\*+", text))) for text in texts]
    for index, field in enumerate(fields):
        digits_before = r"(?<!\d)" if field in ("z", "t") else ""
        regexes[index] += digits_before + known.get(field, "[^/]+?")
    return (_naming(USER, "".join(regexes)),)


def parse_name(path: Path, namings: tuple[Naming, ...]) -> ParsedName | None:
    whole = absolute(path)
    text = whole.parent.as_posix().rstrip("/") + "/" + stem(whole)
    for naming in namings:
        if found := naming.regex.search(text):
            return _parsed(path, naming.instrument, found)
    return None


def _parsed(path: Path, instrument: str, found: re.Match[str]) -> ParsedName:
    stated = {name: value for name, value in found.groupdict().items() if value is not None}
    groups = {name.rstrip("_"): value for name, value in stated.items()}
    place, variant = found.string, path.suffix.lower()
    channel = groups.get("channel", "")
    varying = [name for name in stated if name.rstrip("_") in _VARYING]
    for name in sorted(varying, key=found.start, reverse=True):
        start, end = found.span(name)
        lead = _LEAD.search(found.string, max(start - 16, 0), start)
        assert lead  # it may be empty
        if name == "channel" and channel[:1].isdigit():
            channel = (lead["letters"] or "ch") + channel
        if instrument == USER:  # in wt1 and ko2, the letters are more than a lead
            variant += f" {lead['letters']}"
        place = place[: lead.start() if name != "extra" else start] + place[end:]
    folder, _, name = place.rpartition("/")
    part = Part(path, int(groups.get("t", 0)), int(groups.get("z", 0)), channel)
    well = well_name(groups["row"], groups["column"]) if "row" in groups else ""
    return ParsedName(instrument, variant, Path(folder, name.strip("-_ .")), well, part, groups)
