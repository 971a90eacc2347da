"""The small tables of a batch, and its report."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.batch.manifest import RunManifest
from napari_flim_mbnet.batch.report import write_report
from napari_flim_mbnet.batch.tables.groups import summarise
from napari_flim_mbnet.io import results
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.io.results import Columns, ResultEntry
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.settings.counting import CountSettings


def summary_files(regions: bool, groups: bool) -> list[str]:
    """Those that a batch may write beside each image's own."""
    always = [results.COUNTS, results.OBJECTS, results.FAILURES, results.CHECKS, results.REPORT]
    return always + [results.REGIONS] * regions + [results.GROUPS] * groups


class Summary(NamedTuple):
    counts: pd.DataFrame
    regions: pd.DataFrame
    groups: pd.DataFrame | None
    checks: pd.DataFrame
    failures: dict[str, str]

    @classmethod
    def of(
        cls,
        entries: Sequence[ResultEntry],
        failures: dict[str, str],
        class_names: Sequence[str],
        groups: pd.DataFrame | None,
    ) -> "Summary":
        first = ["count", *(f"count_{name}" for name in class_names if len(class_names) > 1)]
        counts = _table({entry.name: entry.counts for entry in entries}, first)
        regions = _table({entry.name: entry.regions for entry in entries}, ["region", *first])
        rows = [(entry.name, entry.unlike, round(entry.doubt, 4)) for entry in entries]
        checks = pd.DataFrame(rows, columns=["image", "unlike", "doubt"])
        return cls(counts, regions, groups, checks, failures)

    def draft(
        self,
        manifest: RunManifest,
        files: Mapping[str, ImageFile],
        pipeline: Pipeline,
        counting: CountSettings,
        corrected: Collection[str],
    ) -> dict[str, Path]:
        """Write the files in the workplace. Returns where each one is."""
        failures = pd.DataFrame(self.failures.items(), columns=["image", "error"])
        tables = {
            results.REGIONS: self.regions,
            results.GROUPS: None if self.groups is None else summarise(self.counts, self.groups),
            results.CHECKS: self.checks[self.checks["unlike"] != ""],
            results.FAILURES: failures,
        }
        filled = {name: own for name, own in tables.items() if own is not None and len(own)}
        drafts = {}
        for name, table in (filled | {results.COUNTS: self.counts}).items():
            drafts[name] = manifest.place.draft()
            write_table(table, drafts[name])
        drafts[results.REPORT] = manifest.place.draft()
        write_report(
            drafts[results.REPORT],
            files=files,
            labels=manifest.folder.labels,
            counts=self.counts,
            checks=self.checks,
            groups=self.groups,
            failures=self.failures,
            pipeline=pipeline,
            counting=counting,
            corrected=corrected,
        )
        return drafts


def _table(images: Mapping[str, Columns], first: Sequence[str]) -> pd.DataFrame:
    rows = [
        {"image": image} | {n: np.nan if v is None else v for n, v in zip(own, row, strict=True)}
        for image, own in images.items()
        for row in zip(*own.values(), strict=True)
    ]
    names = dict.fromkeys(["image", *first, *(name for own in images.values() for name in own)])
    # Whichever image comes first, the covered area stands last.
    return pd.DataFrame(rows, columns=sorted(names, key=lambda name: "covered_" in name[:10]))
