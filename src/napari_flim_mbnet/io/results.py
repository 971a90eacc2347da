"""The folder that a run writes."""

import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.label_files import write_labels
from napari_flim_mbnet.io.models import Model, checksum
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.objects.segmentation import Segmentation

_OBJECT_COLUMNS = ["image", "label", "class", "score", "y", "x", "ymin", "xmin", "ymax", "xmax"]
_TABLES = ("counts.csv", "objects.csv", "failures.csv")
_PROGRAM = "napari-flim-mbnet"


def _describe(model: Model) -> dict:
    return {"kind": model.kind, "checksum": checksum(model), "classes": model.class_names}


class ResultFolder:
    """Labels, tables and `run.json`, which says what made them and lists the run's files."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.record = self.path / "run.json"
        self.counts, self.objects, self.failures = (self.path / name for name in _TABLES)

    def labels(self, name: str) -> Path:
        return self.path / "labels" / f"{name}.tif"

    def classes(self, name: str) -> Path:
        return self.path / "classes" / f"{name}.tif"

    def begin(
        self,
        model: Model,
        images: dict[str, Path],
        options: dict,
        extras: Iterable[str] = (),
        classifier: Model | None = None,
    ) -> None:
        """Clear away an earlier run, so that two never mix. Other files are never touched."""
        several = len((classifier or model).class_names) > 1
        maps = [self.labels, self.classes] if several else [self.labels]
        planned = [self.path / name for name in (*_TABLES, *extras)]
        planned += [place(name) for name in images for place in maps]
        earlier = self._earlier_files()
        inputs = {path.resolve() for path in images.values()}
        for path in (*planned, *earlier):
            if path.resolve() in inputs or (path.exists() and path not in earlier):
                raise InputError(
                    f"{path} is an input, or a file that no earlier run wrote, and it would be "
                    "overwritten. Choose another output folder."
                )
        for path in earlier:
            path.unlink(missing_ok=True)
        record = {
            "program": _PROGRAM,
            "version": version(_PROGRAM),
            "model": _describe(model),
            "settings": model.settings.model_dump(mode="json"),
            "options": options,
            "files": [path.relative_to(self.path).as_posix() for path in planned],
        }
        if classifier:
            settings = classifier.settings.model_dump(mode="json")
            record["classifier"] = _describe(classifier) | {"settings": settings}
        with replacing(self.record) as file:
            file.write(json.dumps(record, indent=2).encode())

    def _earlier_files(self) -> set[Path]:
        if not self.record.exists():
            return set()
        with reading(self.record, "the record of an earlier run", "Choose another output folder."):
            record = json.loads(self.record.read_bytes())
            files = {self.path / name for name in record["files"]}
            inside = all(path.resolve().is_relative_to(self.path.resolve()) for path in files)
            if record["program"] != _PROGRAM or not inside:
                raise ValueError("this program did not write it")
        return files

    def write_image(self, name: str, image: Image, result: Segmentation) -> None:
        write_labels(result.labels, self.labels(name), image.pixel_size)
        if len(result.class_names) > 1:
            write_labels(result.class_map, self.classes(name), image.pixel_size)

    def finish(
        self, counts: pd.DataFrame, objects: Sequence[pd.DataFrame], failures: dict[str, str]
    ) -> None:
        """Write the tables. `counts.csv` comes last: a folder without it is unfinished."""
        if failures:
            write_table(pd.DataFrame(failures.items(), columns=["image", "error"]), self.failures)
        table = pd.concat(objects) if objects else pd.DataFrame(columns=_OBJECT_COLUMNS)
        write_table(table[list(dict.fromkeys([*_OBJECT_COLUMNS, *table.columns]))], self.objects)
        write_table(counts, self.counts)
