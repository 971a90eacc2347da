"""Which images most need a look, and why.

`images` is indexed by name, and has the columns `count`, `doubt`, `unlike` and `group`.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from napari_flim_mbnet.batch.report.tables import number
from napari_flim_mbnet.core.uncertainty import expected_errors

_FEWEST = 6  # images among which one can stand out
_FAR = 3.5  # robust standard deviations
_LEAST_ERRORS = 0.25  # about those of a single candidate that could be either
_UNSURE = 0.05  # expected errors for each object
_EXAMPLES = 6


def concerns(images: pd.DataFrame, checked: Collection[str] = ()) -> dict[str, list[str]]:
    """The reasons of each image that has any, and that the user has not `checked`.

    Those that are unlike the training images come first, since there the model cannot judge its
    own errors. The others follow by their expected errors.
    """
    # The root of a Poisson count has the deviation 1/2, so chance alone flags no rare object.
    away = _standing(np.sqrt(images["count"] + 3 / 8), images["group"], least=0.5)
    outlying, unlike = away.abs() > _FAR, images["unlike"] != ""
    usual = images.groupby("group")["count"].transform("median")
    unchecked = ~images.index.isin(checked)
    errors = expected_errors(images["doubt"], images["count"])
    # A model doubts something in every crowded field, and a list of all images would not help.
    doubtful = errors >= max(errors[unchecked].quantile(0.8), _LEAST_ERRORS)
    doubtful &= errors >= _UNSURE * images["count"]
    rows = images.assign(away=away, usual=usual, outlying=outlying, doubtful=doubtful)
    pressing = np.maximum(errors, (images["count"] - usual).abs() * outlying)
    rows = rows.assign(differs=unlike, errors=errors, pressing=pressing)
    rows = rows[(unlike | outlying | doubtful) & unchecked]
    flagged = rows.sort_values(["differs", "pressing"], ascending=False)
    return {name: _reasons(row) for name, row in flagged.to_dict("index").items()}


def _standing(values: pd.Series, groups: pd.Series | np.ndarray, least: float) -> pd.Series:
    """How far each value lies from its group's median, in deviations of at `least` that size."""
    gaps = values - values.groupby(groups).transform("median")
    sizes = gaps.abs().groupby(groups)
    spreads = (1.4826 * sizes.transform("median")).clip(least)
    return (gaps / spreads).where(sizes.transform("size") >= _FEWEST, 0)


def _reasons(row: dict) -> list[str]:
    reasons = []
    if row["unlike"]:
        reasons.append(f"Unlike the training images: {row['unlike']}.")
    if row["outlying"]:
        reasons.append(
            f"Its count, {number(row['count'])}, is far {'above' if row['away'] > 0 else 'below'} "
            f"the median of {'its group' if row['group'] else 'the batch'}, {number(row['usual'])}."
        )
    if row["doubtful"]:
        errors = max(round(row["errors"]), 1)
        reasons.append(f"The model is unsure here: expect about {errors:,} missed or false.")
    return reasons


def examples(images: pd.DataFrame, reasons: dict[str, list[str]]) -> dict[str, str]:
    """A few images to show, each with why. A typical one is always among them."""
    chosen = dict.fromkeys(list(reasons)[: _EXAMPLES - 2], "")
    if len(images) <= _EXAMPLES:
        chosen |= dict.fromkeys(images.index, "")
    else:
        ranked = images["count"].sort_values(kind="stable")
        found = ranked[ranked > 0] if ranked.any() else ranked
        chosen.setdefault(found.index[len(found) // 2], "A typical count.")
        chosen.setdefault(ranked.index[-1], "The highest count.")
        chosen.setdefault(ranked.index[0], "The lowest count.")
        if images["doubt"].any():
            chosen.setdefault(images["doubt"].idxmax(), "Where the model is least sure.")
    some = list(chosen)[:_EXAMPLES]
    return {name: " ".join(reasons.get(name, [chosen[name]])) for name in some}
