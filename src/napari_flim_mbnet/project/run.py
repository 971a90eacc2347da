"""Count images with a project: its models and rules, and the corrections of the images it knows."""

from pathlib import Path

from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.locating import annotated_files
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.setup import Setup, Setups
from napari_flim_mbnet.project.storage import load_project
from napari_flim_mbnet.project.training import evidence_of
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.workflows.run import RunResult, run
from napari_flim_mbnet.workflows.train import learn


def run_project(
    project: Project | str | Path,
    images: str | Path,
    out: str | Path,
    progress: Progress = silent,
    settings: BatchSettings | None = None,
) -> RunResult:
    """As `run`, with a project in the model's place."""
    if not isinstance(project, Project):
        project = load_project(Path(project))
    setups = {key: _up_to_date(project, setup, progress) for key, setup in project.setups.items()}
    objects, children = setups["objects"], setups.get("children")
    if (pipeline := objects.pipeline) is None:
        raise InputError("The project has no model yet. Mark an image, or load a model.")
    files = find_images(images, objects.reading)
    annotated = annotated_files(project, files)
    return run(
        pipeline.model,
        files,
        out,
        progress,
        diameter=pipeline.diameter,
        classifier=pipeline.classifier,
        counting=objects.counting,
        settings=settings,
        amendments={name: _count_annotations(image, setups) for name, image in annotated.items()},
        children=children.pipeline if children else None,
        children_channels=children.reading.channels if children else (),
    )


def _up_to_date(project: Project, setup: Setup, progress: Progress) -> Setup:
    if not setup.must_learn:
        return setup
    if project.missing:
        raise InputError(
            f"The project has yet to learn from its latest markers, but {project.missing[0]} is "
            "missing. Open the project in napari, and find the moved images."
        )
    evidence, start = evidence_of(setup, project.taught(setup)), setup.models.get("flim")
    return setup.with_learned(learn(evidence, setup.learning, progress, start=start))


def _count_annotations(image: ProjectImage, setups: Setups) -> CountAnnotations:
    annotations = image.count_annotations(setups["objects"])
    if "children" not in setups:
        return annotations
    corrections = image.count_annotations(setups["children"]).corrections
    return annotations.model_copy(update={"child_corrections": corrections})
