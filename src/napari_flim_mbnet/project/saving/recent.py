"""Which projects were saved lately, and which project a folder or file belongs to."""

from contextlib import suppress
from pathlib import Path

import platformdirs
from pydantic import BaseModel, ValidationError

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.storage import project_beside

_MOST_LISTED = 8


class _Index(BaseModel):
    recent: list[Path] = []
    by_source: dict[Path, Path] = {}


def data_folder() -> Path:
    return platformdirs.user_data_path("napari-flim-mbnet", appauthor=False)


def _read_index() -> _Index:
    with suppress(OSError, ValidationError):  # it is a convenience, and is made again
        return _Index.model_validate_json((data_folder() / "projects.json").read_bytes())
    return _Index()


def recent_projects() -> list[Path]:
    return [path for path in _read_index().recent if path.is_file()]


def project_file_of(source: Path) -> Path:
    """Where the work on a folder or an image file was last saved, or else is to be saved."""
    known = _read_index().by_source.get(source.resolve())
    return known if known and known.is_file() else project_beside(source)


def earlier_project_file(image_file: Path) -> Path | None:
    """The project of an image file, or else of its folder, if either has one."""
    candidates = map(project_file_of, (image_file, image_file.parent))
    return next((path for path in candidates if path.is_file()), None)


def remember(project_file: Path, project: Project) -> None:
    index, project_file = _read_index(), project_file.resolve()
    by_source = dict(index.by_source)
    if project.source:
        by_source[project.source] = project_file
    for image in project.images.values():
        # A file that napari opened leads here, and so does its folder. Other work on it wins,
        # unless it was annotated here too.
        if image.path and not project.source:
            for source in (image.path.resolve(), image.path.resolve().parent):
                is_free = image.is_annotated or source not in by_source
                if is_free and not project_beside(source).exists():
                    by_source[source] = project_file
    recent = list(dict.fromkeys([project_file, *index.recent]))[:_MOST_LISTED]
    if (newer := _Index(recent=recent, by_source=by_source)) != index:
        with suppress(InputError), replacing(data_folder() / "projects.json") as file:
            file.write(newer.model_dump_json().encode())
