"""The sentences that tell the user where things stand."""

import pandas as pd

from napari_flim_mbnet.analysis.concentrations import concentration_column
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.results import ImageResult
from napari_flim_mbnet.settings.counting import CountSettings

_FINDERS = {
    "mbnet": "by your MBnet",
    "ready": "by a ready model",
    "classifier": "by the classifier",
}
_MOST_TIME_POINTS = 12  # that are listed


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {'children' if noun == 'child' else noun + 's'}"


def _at_time(table: pd.DataFrame, t: int) -> pd.DataFrame:
    return table[table["t"] == t] if "t" in table else table


def headline(result: ImageResult, t: int) -> str:
    """The count of the time point `t`, as in "51 objects (39 excluded)"."""
    analysis = result.analysis
    count = len(_at_time(analysis.objects, t))
    text = plural(count, "child" if result.target == "children" else "object")
    if not result.prediction.is_whole:
        text += " in view"
    elif len(analysis.counts) > 1:
        text += f" at time point {t}"
    if excluded := len(_at_time(analysis.measured, t)) - count:
        text += f" ({excluded:,} excluded)"
    return text


def count_details(project: Project, result: ImageResult, t: int) -> str:
    """The classes, the children, and what found the objects."""
    parts, objects = [], _at_time(result.analysis.objects, t)
    if len(names := result.corrected.class_names) > 1:
        parts += [f"{name} {(objects['class'] == name).sum():,}" for name in names]
    parents = _at_time(result.objects_analysis.objects, t)
    if "children" in parents and len(parents):
        children = int(parents["children"].sum())
        parts.append(f"{plural(children, 'child')} in {plural(len(parents), 'object')}")
    setup = project.setup
    marked = len(project.taught() if project.corrections_teach() else project.marked())
    if setup.finder != "flim":
        parts.append(_FINDERS[setup.finder])
    elif setup.stale:
        parts.append("before your latest markers")
    elif marked > 1:
        parts.append(f"learned from {marked} images")
    return " · ".join(parts)


def result_lines(result: ImageResult, counting: CountSettings, t: int) -> list[str]:
    """The numbers that a lab reports, for the time point `t`."""
    analysis, lines = result.analysis, []
    objects = _at_time(analysis.objects, t)
    if "positive" in objects and len(objects):
        positive = objects["positive"]
        lines.append(f"Positive: {positive.sum():,} of {len(objects):,} ({positive.mean():.1%})")
    if len(names := result.corrected.class_names) > 1 and len(objects):
        shares = (f"{name} {(objects['class'] == name).mean():.1%}" for name in names)
        lines.append(f"Shares: {', '.join(shares)}")
    if "children" in objects and len(objects):
        lines.append(f"Children per object: {objects['children'].mean():.2f}")
    if not result.prediction.is_whole:  # all that follows needs the whole image
        return lines

    counts = _at_time(analysis.counts, t).iloc[0]
    if counting.factor and (column := concentration_column(counting.unit)) in counts:
        lines.append(f"{counts[column]:,.6g} {counting.unit}")
    for unit, sign in (("mm2", "mm²"), ("mm3", "mm³")):
        if f"density_per_{unit}" in counts:
            lines.append(f"Density: {counts[f'density_per_{unit}']:,.1f} per {sign}")
    if "covered_percent" in counts:
        lines.append(f"Covered area: {counts['covered_percent']:.1f}%")
    if len(analysis.regions):
        regions = _at_time(analysis.regions, t)[["region", "count"]].itertuples(index=False)
        lines.append(", ".join(f"{name}: {count:,}" for name, count in regions))
    if len(analysis.counts) > 1:
        listed = ", ".join(map(str, analysis.counts["count"][:_MOST_TIME_POINTS]))
        more = " …" if len(analysis.counts) > _MOST_TIME_POINTS else ""
        lines.append(f"By time point: {listed}{more}")
    if "track" in analysis.objects:
        lines.append(plural(analysis.objects["track"].nunique(), "track"))
    return lines


def marking_hint(project: Project, is_marking: bool) -> str:
    """The next thing to mark."""
    objects, background = project.marker_counts()
    press = "" if is_marking else "Press Object. "
    noun = "children" if project.target == "children" else "objects"
    mend = "Click missed objects with Object, and false ones with Background."
    if project.setup.starting_model and not (objects or background):
        return mend
    if project.can_learn():
        more_images = len(project.marked()) < min(len(project.images), 3)
        return f"{mend} {'Then mark another image.' if more_images else 'Then go on.'}"
    if objects:
        return f"Now press Background. Click beside {noun}, and on things that look like them."
    if project.setup.pipeline:
        return f"{press}If the outlines are wrong, click inside about four {noun}."
    return f"{press}Click inside about four {noun}, or try a count without clicks."


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(5 * round(seconds / 5), 5)} s left"
    return f"about {round(seconds / 60)} min left"
