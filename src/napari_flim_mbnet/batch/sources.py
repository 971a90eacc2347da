"""All that an image's results depend on, so that stale ones are never taken for right."""

import hashlib
import os
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.io.container import checksum
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.io.results import PROGRAM
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.settings.counting import CountSettings


@cache
def own_version() -> str:
    return version(PROGRAM)


class Source(NamedTuple):
    name: str
    file: ImageFile
    amendments: CountAnnotations
    fingerprint: str
    key: str
    """As in `ResultEntry`."""

    @classmethod
    def of(cls, name: str, file: ImageFile, amendments: CountAnnotations, common: str) -> "Source":
        """`common` says what holds for all images of the batch."""
        path, fingerprint = os.path.realpath(file.path), file.fingerprint()
        # A copy can keep a file's size and date, but not the time at which its entry last changed.
        changed = [part.stat().st_ctime_ns for part in file.paths if os.path.exists(part)]  # noqa: PTH110
        every = common, name, path, changed, fingerprint, amendments.model_dump_json()
        key = f"{_digest(path)[:12]}-{_digest(every)[:24]}"
        return cls(name, file, amendments, fingerprint, key)

    def check_unchanged(self) -> None:
        if self.file.fingerprint() != self.fingerprint:
            raise InputError(
                f"{self.file.path} changed during the run. Run again once it is completely written."
            )


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def describe_run(
    pipeline: Pipeline,
    classes: Sequence[str],
    counting: CountSettings,
    settings: BatchSettings,
    children: Pipeline | None = None,
) -> dict[str, Any]:
    """All that the results depend on, beside each image's own file and amendments."""

    def describe(model: Model) -> dict[str, Any]:
        return {"kind": model.kind, "checksum": checksum(model), "classes": model.class_names}

    about: dict[str, Any] = {
        "version": own_version(),
        "classes": classes,
        "model": describe(pipeline.model),
        "settings": pipeline.model.settings.model_dump(mode="json"),
        "options": {"object_diameter": pipeline.diameter, "tile": settings.tile}
        | counting.model_dump(mode="json", exclude={"factor", "unit"}),
    }
    if checker := pipeline.classifier:
        chosen = checker.settings.model_dump(mode="json")
        about["classifier"] = describe(checker) | {"settings": chosen}
    if children:
        about["children"] = describe_run(children, children.class_names, counting, settings)
        about["children"]["options"] = {"object_diameter": children.diameter}
    return about
