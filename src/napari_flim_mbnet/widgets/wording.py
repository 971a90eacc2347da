"""The sentences that tell the user where things stand."""

from napari_flim_mbnet.project.preview import Outcome
from napari_flim_mbnet.project.project import Project

_NAMES = {
    "mbnet": ", by your MBnet",
    "ready": ", by the ready MBnet",
    "classifier": ", by the classifier",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def count_line(work: Project, outcome: Outcome) -> str:
    objects, setup = outcome.objects, work.setup
    text = f"Count: {len(objects):,}"
    if len(outcome.class_names) > 1:
        kinds = objects["class"].value_counts().reindex(outcome.class_names, fill_value=0)
        text += f" ({', '.join(f'{name} {count}' for name, count in kinds.items())})"
    text += f" in {work.current}" if outcome.found.whole else " in view"
    if outcome.found.whole and (frames := len(outcome.counts.counts)) > 1:
        text += f", over {frames} time points"
    if left_out := len(outcome.measured) - len(objects):
        text += f", without {left_out:,} that rules or regions leave out"
    if setup.finder != "flim":
        return text + _NAMES[setup.finder]
    if setup.stale:
        return f"{text}, before your latest markers"
    marked = len(work.marked())
    return f"{text}, learned from {marked} images" if marked > 1 else text


def tally_lines(outcome: Outcome) -> str:
    """Densities, positives and regions, which need the whole image."""
    lines, (counts, regions) = [], outcome.counts
    if "positive" in counts:
        positive, share = counts["positive"].sum(), outcome.objects["positive"].mean()
        lines.append(
            f"Positive: {positive:,} of {len(outcome.objects):,}"
            + f" ({share:.1%})" * bool(len(outcome.objects))
        )
    if not outcome.found.whole:
        return "\n".join(lines)
    for unit, sign in (("mm2", "mm²"), ("mm3", "mm³")):
        if f"density_per_{unit}" in counts:
            lines.append(f"Density: {counts[f'density_per_{unit}'].mean():,.1f} per {sign}")
    if len(counts) > 1:
        lines.append(
            "By time point: "
            + ", ".join(map(str, counts["count"][:12]))
            + " …" * (len(counts) > 12)
        )
    if len(regions):
        sums = regions.groupby("region", sort=False)["count"].sum()
        lines.append(", ".join(f"{name}: {count:,}" for name, count in sums.items()))
    return "\n".join(lines)


def marking_hint(work: Project, marking: bool) -> str:
    """The next thing to mark."""
    marked = work.marked()
    objects, background = work.marks()
    if not objects and work.setup.finder in work.setup.models:
        return "A model is counting already. If you mark, a new one learns from your clicks."
    if not objects:
        return "Press Object. " * (not marking) + "Click inside about four objects."
    if not background:
        return "Now press Background, and click beside objects and on look-alikes."
    if len(marked) < min(len(work.sheets), 3):
        return "Click what is missed or false. Then mark another image: three teach more than one."
    return "Click what is missed or false. When the outlines look right, go on."
