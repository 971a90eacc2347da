"""Which images most need a look, and why.

`images` is indexed by name, and has the columns `count`, `doubt`, `unlike` and `group`.
"""

import numpy as np
import pandas as pd

from napari_flim_mbnet.workflows.report.tables import number

_FEWEST = 6  # images among which one can stand out
_FAR = 3.5  # robust standard deviations
_DOUBTFUL = 0.5
_EXAMPLES = 6


def concerns(images: pd.DataFrame) -> dict[str, list[str]]:
    """The reasons of each image that has any, the most pressing image first."""
    # The root of a Poisson count has the deviation 1/2, so chance alone flags no rare object.
    away = _standing(np.sqrt(images["count"] + 3 / 8), images["group"], least=0.5)
    doubtful = _standing(images["doubt"], np.zeros(len(images)), least=0.05) > _FAR
    doubtful |= images["doubt"] > _DOUBTFUL
    outlying, unlike = away.abs() > _FAR, images["unlike"] != ""
    flagged = images.assign(
        away=away,
        doubtful=doubtful,
        usual=images.groupby("group")["count"].transform("median"),
        urgency=8 * unlike
        + 4 * outlying
        + 2 * doubtful
        + images["doubt"]
        + np.tanh(away.abs() / 99),
    )[unlike | outlying | doubtful].sort_values("urgency", ascending=False, kind="stable")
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
    if abs(row["away"]) > _FAR:
        reasons.append(
            f"Its count, {number(row['count'])}, is far {'above' if row['away'] > 0 else 'below'} "
            f"the median of {'its group' if row['group'] else 'the batch'}, {number(row['usual'])}."
        )
    if row["doubtful"]:
        reasons.append(f"The model is unsure here: its doubt is {row['doubt']:.2f} out of 1.")
    return reasons


def examples(images: pd.DataFrame, reasons: dict[str, list[str]]) -> dict[str, str]:
    """A few images to show, each with why. A typical one is always among them."""
    if not len(images):
        return {}
    ranked = images.sort_values("count", kind="stable").index
    found = ranked[images.loc[ranked, "count"] > 0]
    typical = found if len(found) else ranked
    chosen = {name: " ".join(reasons[name]) for name in list(reasons)[: _EXAMPLES - 2]}
    if len(images) > _EXAMPLES:
        chosen.setdefault(typical[len(typical) // 2], "A typical count.")
        chosen.setdefault(ranked[-1], "The highest count.")
        chosen.setdefault(ranked[0], "The lowest count.")
        if images["doubt"].max() > 0:
            chosen.setdefault(images["doubt"].idxmax(), "Where the model is least sure.")
    else:
        chosen = {name: " ".join(reasons.get(name, ())) for name in (*reasons, *images.index)}
    return dict(list(chosen.items())[:_EXAMPLES])
