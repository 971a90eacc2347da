"""Count images with a project: its model and rules, and the corrections of the images it knows."""

from pathlib import Path

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.project.counter import Counter
from napari_flim_mbnet.project.project import Project, pipeline_of
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.workflows.run import RunResult, run


def run_project(
    project: Project | str | Path,
    images: str | Path,
    out: str | Path,
    progress: Progress = silent,
    settings: BatchSettings | None = None,
) -> RunResult:
    """As `run`, with a project in the model's place."""
    work = project if isinstance(project, Project) else Project.load(Path(project))
    setup = work.setup
    if setup.must_learn:
        if work.missing:
            raise InputError(
                f"The project has yet to learn from its latest markers, but {work.missing[0]} is "
                "missing. Open the project in napari, and find the moved images."
            )
        model = Counter().learn(setup, work.marked(), progress)
        setup = setup.learned(model)
    if (pipeline := pipeline_of(setup)) is None:
        raise InputError("The project has no model yet. Mark an image, or load a model.")
    files = find_images(images, setup.reading)
    return run(
        pipeline.model,
        files,
        out,
        progress,
        diameter=pipeline.diameter,
        classifier=pipeline.classifier,
        counting=setup.counting,
        settings=settings,
        amendments=work.amendments_of(files),
    )
