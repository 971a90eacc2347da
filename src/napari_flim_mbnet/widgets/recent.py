"""Which projects were saved lately, and which project a folder or file belongs to."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError
from qtpy.QtCore import QStandardPaths

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.project.project import Project, project_beside

_MOST_LISTED = 8


class _Index(BaseModel):
    recent: list[Path] = []
    by_source: dict[Path, Path] = {}


def data_folder() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(data, "napari-flim-mbnet")


def _read() -> _Index:
    with suppress(OSError, ValidationError):  # it is a convenience, and is made again
        return _Index.model_validate_json((data_folder() / "projects.json").read_bytes())
    return _Index()


def recent_projects() -> list[Path]:
    return [path for path in _read().recent if path.is_file()]


def project_of(source: Path) -> Path:
    """Where the work on a folder or an image file was last saved, or else is to be."""
    known = _read().by_source.get(source.resolve())
    return known if known and known.is_file() else project_beside(source)


def remember(project: Path, work: Project) -> None:
    index, project = _read(), project.resolve()
    # Files that napari opened lead to this project, unless they have one of their own.
    loose = [place for file in work.files() for place in (file, file.parent)]
    sources = [work.source] if work.source else [s for s in loose if not project_beside(s).exists()]
    newer = _Index(
        recent=list(dict.fromkeys([project, *index.recent]))[:_MOST_LISTED],
        by_source=index.by_source | dict.fromkeys(sources, project),
    )
    if newer != index:
        with suppress(InputError), replacing(data_folder() / "projects.json") as file:
            file.write(newer.model_dump_json().encode())
