"""Totals, means and pooled shares of each group's images."""

import pandas as pd

from napari_flim_mbnet.analysis.measurements import ratio

WHOLE_IMAGE = "whole image"
"""The `region` of an image that has none."""

Fraction = tuple[pd.Series, pd.Series]
"""A part and a whole for each row. Rows are pooled by adding up each, and dividing only then."""

_SIZES = {"area_mm2": "density_per_mm2", "volume_mm3": "density_per_mm3"}


def fractions(counts: pd.DataFrame) -> dict[str, Fraction]:
    """The shares and densities of a table of counts, by their columns' names."""
    found, count = {}, counts["count"]
    if "positive" in counts:
        found["positive_percent"] = 100 * counts["positive"], count
    if "children" in counts:
        found["children_per_object"] = counts["children"], count
    for size, density in _SIZES.items():
        if size in counts:
            found[density] = count, counts[size]
    for name in (name for name in counts if name.startswith("count_")):
        found[name.replace("count", "percent", 1)] = 100 * counts[name], count
    if "covered_percent" in counts:
        covered = counts.filter(regex=r"^covered_px\d$").sum(axis=1)
        uncovered = counts.filter(regex=r"^uncovered_px\d$").sum(axis=1)
        found["covered_percent"] = 100 * covered, covered + uncovered
    return found


def pool(fraction: Fraction, levels: list) -> pd.Series:
    """The total part over the total whole, for the rows of each group that `levels` make."""
    known = pd.concat(fraction, axis=1, keys=["part", "whole"]).astype(float)
    # An image of unknown pixel size must not add its objects to the others' area.
    sums = known.where(known.notna().all(axis=1), axis=0).groupby(levels).sum()
    return pd.Series(ratio(sums["part"].to_numpy(), sums["whole"].to_numpy()), sums.index)


def summarise(counts: pd.DataFrame, groups: pd.DataFrame, concentration: str = "") -> pd.DataFrame:
    """A row for each group of images, and each time point if `counts` has a column `t`.

    `groups` has the column `image`, and those that name its group. `images` were counted and
    `failed` were not. Each count has its total, and its mean and sample standard deviation over
    images, which the column `concentration` has too. Shares and densities are pooled.
    """
    keys = list(groups.columns.drop("image"))
    tallies = [c for c in counts if c in ("count", "positive", "children") or c[:6] == "count_"]
    rows = groups.merge(counts.drop(columns=keys, errors="ignore"), on="image")
    rows = rows.astype(dict.fromkeys(tallies, float))
    if "t" in rows:  # among time-lapses, a single picture is a first time point
        rows["t"] = rows["t"].fillna(0).astype("Int64")
    levels = [rows[key] for key in (*keys, "t") if key in rows]

    columns = {"images": rows.groupby(levels).size()}
    for name in tallies:
        values = rows[name].groupby(levels)
        columns[f"total_{name}"] = values.sum(min_count=1).astype("Int64")
        columns[f"mean_{name}"], columns[f"sd_{name}"] = values.mean(), values.std()
    sizes = {density: size for size, density in _SIZES.items()}
    for name, fraction in fractions(rows).items():
        if name in sizes:
            columns[sizes[name]] = fraction[1].groupby(levels).sum(min_count=1)
        columns[name] = pool(fraction, levels)
    for name in (name for name in counts if f"{name}_".startswith(f"{concentration}_")):
        values = rows[name].groupby(levels)
        columns[f"mean_{name}"], columns[f"sd_{name}"] = values.mean(), values.std()
    if "time_min" in rows:
        columns["time_min"] = rows["time_min"].groupby(levels).mean()

    failed = groups.assign(failed=~groups["image"].isin(counts["image"]))
    table = failed.groupby(keys, sort=False, as_index=False)["failed"].sum()
    table = table.merge(pd.DataFrame(columns).reset_index(), on=keys, how="left")
    table["images"] = table["images"].fillna(0).astype(int)
    first = [*(level.name for level in levels), "images", "failed"]
    return table[[*first, *table.columns.drop(first)]]
