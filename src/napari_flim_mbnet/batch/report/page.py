"""Gather the report's parts and fill in its template."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from os.path import realpath
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from napari_flim_mbnet.batch.report import charts
from napari_flim_mbnet.batch.report.concerns import concerns, examples
from napari_flim_mbnet.batch.report.methods import methods
from napari_flim_mbnet.batch.report.overlays import Overlay, overlay
from napari_flim_mbnet.batch.report.tables import number, table
from napari_flim_mbnet.batch.tables.groups import UNMATCHED, pool, summarise
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.images import ImageFile, read_image
from napari_flim_mbnet.pipeline.model_input import with_channels_of
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.settings.counting import CountSettings

_MOST_CONCERNS = 50
_OTHER_FOLDERS = re.compile(r"(?<![^\s'\"(=])(?:[A-Za-z]:)?(?:[\\/]+[^\\/\s]+)+[\\/]+")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = number


def write_report(
    path: str | Path,
    *,
    files: Mapping[str, ImageFile],
    labels: Callable[[str], Path],
    counts: pd.DataFrame,
    checks: pd.DataFrame,
    groups: pd.DataFrame | None,
    failures: Mapping[str, str],
    pipeline: Pipeline,
    counting: CountSettings,
    corrected: Collection[str] = (),
) -> None:
    """Write the page. It holds no absolute path, so that it can be passed on.

    `labels` gives an image's label file. `checks` has the columns `image`, `doubt` and `unlike`.
    `groups` is what `group_of` gave. `corrected` images have hand corrections or drawn regions.
    """
    counted = counts["count"].astype(float).groupby(counts["image"], sort=False)
    images = counted.mean().to_frame().join(checks.set_index("image")[["doubt", "unlike"]])
    images = images.fillna({"doubt": 0, "unlike": ""})
    keys = [] if groups is None else list(groups.columns.drop("image"))
    images["group"] = "" if groups is None else _joined(groups.set_index("image").loc[images.index])
    reasons = concerns(images)

    def safe(name: str, message: str) -> str:
        return _without_folders(message, [files[name].path, labels(name), Path(path)])

    def picture(name: str) -> Overlay | str:
        try:
            image = with_channels_of(pipeline.model, files[name].read())
            return overlay(image, read_image(labels(name)))
        except InputError as error:  # the counts are sound even if a file has since gone
            return safe(name, str(error))

    shown = examples(images, reasons)
    pictures = dict(zip(shown, each(picture, list(shown)), strict=True))

    failed = list(failures.items())[:_MOST_CONCERNS]
    rows = counts.drop(columns=keys, errors="ignore")
    rows = rows if groups is None else groups.merge(rows, on="image")
    notes = dict.fromkeys(corrected, "edited by hand") | dict.fromkeys(reasons, "needs a look")
    timed = "t" in counts
    page = _TEMPLATES.get_template("page.html").render(
        images=images,
        timed=timed,
        summary=_summary(counts),
        failed_count=len(failures),
        failures={name: safe(name, message) for name, message in failed},
        concern_count=len(reasons),
        concerns=dict(list(reasons.items())[:_MOST_CONCERNS]),
        compared=any(pipeline.model.trained_on.looks),
        shown=shown,
        pictures=pictures,
        histogram=charts.histogram(images["count"].to_numpy()) if len(images) > 4 else None,
        course=charts.course(counts) if timed else None,
        strips=charts.strips(images) if keys and len(images) else None,
        unmatched=images["group"].str.startswith(UNMATCHED).sum(),
        keys=keys,
        groups=None if groups is None else table(summarise(counts, groups)),
        counts=table(rows.assign(note=rows["image"].map(notes)) if notes else rows),
        methods=methods(pipeline, counting, files, images.index, corrected, keys),
    )
    with replacing(Path(path)) as file:
        file.write(page.encode(errors="replace"))  # a file's name may be no valid Unicode


def _summary(counts: pd.DataFrame) -> dict[str, str]:
    """The headline figures. Over a time-lapse, a total would count each object many times."""
    if counts.empty:
        return {}
    each, figures = counts["count"], {}
    if "t" not in counts:
        figures["Objects"] = number(each.sum())
        for name in counts.filter(regex="^count_"):
            figures[f"Class {name.removeprefix('count_')}"] = number(counts[name].sum())
    if len(each) > 1:
        figures["Per frame, mean ± SD" if "t" in counts else "Mean ± SD"] = (
            f"{number(each.mean())} ± {number(each.std())}"
        )
        figures["Median"] = number(each.median())
        figures["Range"] = f"{number(each.min())} to {number(each.max())}"
    names = {"positive_percent": "Positive, %"}
    names |= {"density_per_mm2": "Per mm²", "density_per_mm3": "Per mm³"}
    pools = pool(counts, [np.zeros(len(counts))])
    return figures | {label: number(pools[n].iloc[0]) for n, label in names.items() if n in pools}


def _joined(table: pd.DataFrame) -> pd.Series:
    return pd.Series([" · ".join(dict.fromkeys(row)) for row in table.to_numpy()], table.index, str)


def _without_folders(message: str, paths: Iterable[Path]) -> str:
    """Only a known path can be found for certain, since folders' names may hold spaces."""
    folders = {
        str(form.parent) for path in paths for form in (path.absolute(), Path(realpath(path)))
    }
    for folder in sorted(folders, key=len, reverse=True):
        message = re.sub(re.escape(folder) + r"[\\/]", "", message)
    return _OTHER_FOLDERS.sub("", message)
