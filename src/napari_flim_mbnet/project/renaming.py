"""Give a class or a region another name, everywhere that it stands."""

from collections.abc import Sequence
from unicodedata import normalize

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.project.file_format import AnnotationKey
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.setup import Setup, Target
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED
from napari_flim_mbnet.settings.regions import Region


def checked_class_name(typed: str, old: str, known: Sequence[str]) -> str:
    """The new name, as markers spell it."""
    name = normalize("NFC", typed).strip()
    taken = {other.casefold() for other in known if other != old}
    if name.casefold() in taken | {"", BACKGROUND, ARTIFACT, UNREVIEWED}:
        raise InputError(f"The name {name!r} is empty or already in use. Choose another one.")
    return name


def rename_in_setup(setup: Setup, old: str, new: str) -> Setup:
    models = dict(setup.models)
    for slot, model in setup.models.items():
        if "class_names" in type(model).model_fields:
            names = _renamed(model.class_names, old, new)
            models[slot] = model.model_copy(update={"class_names": names})
    renamed = setup.changed(models=models, class_names=_renamed(setup.class_names, old, new))
    if old != new and renamed.pipeline and old in renamed.pipeline.class_names:
        raise InputError(
            f"This model always calls its objects {old}. To name them, mark some of them first."
        )
    return renamed


def rename_in_image(
    image: ProjectImage, target: Target, old: str, new: str
) -> dict[AnnotationKey, Annotations]:
    """The image's annotations, with the new name in those of the target."""
    renamed = dict(image.annotations)
    for key, annotations in image.annotations.items():
        if key.endswith(target):
            corrections = annotations.amendments.corrections
            classes = _renamed(corrections.classes, old, new)
            renamed[key] = annotations.changed(
                click_labels=_renamed(annotations.click_labels, old, new),
                corrections=corrections.model_copy(update={"classes": classes}),
            )
    return renamed


def rename_in_regions(regions: Sequence[Region], old: str, new: str) -> list[Region]:
    return [r.model_copy(update={"name": new}) if r.name == old else r for r in regions]


def _renamed(names: Sequence[str], old: str, new: str) -> tuple[str, ...]:
    return tuple(new if name == old else name for name in names)
