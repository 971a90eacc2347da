"""A project in memory: its images and setups, and every change that a user can make to them."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.project.history import Checkpoint, History
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.renaming import (
    checked_class_name,
    rename_in_image,
    rename_in_regions,
    rename_in_setup,
)
from napari_flim_mbnet.project.setup import Setup, Setups, Target
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.settings.regions import Region

_MOST_CORRECTED = 40  # images without markers that a model learns from; all stay in memory


@dataclass(frozen=True)
class Change:
    """What a subscriber must know to follow a change."""

    image: ProjectImage | None = None
    """The one image whose annotations changed, or None if the change concerns all."""
    changes_count: bool = True
    changes_reading: bool = False
    """Whether the images must be read again."""
    changes_listing: bool = False
    """Whether the files make other images than before."""
    remark: str = ""
    """What was undone or redone."""


@dataclass
class Project:
    """Each method that changes it can be undone, and tells the subscribers."""

    setups: Setups = field(default_factory=lambda: {"objects": Setup()})
    images: dict[str, ProjectImage] = field(default_factory=dict)
    source: Path | None = None
    """The folder or file that was opened."""
    current: str = ""
    """The name of the image that the user looks at."""
    target: Target = "objects"
    """What the user is marking and correcting."""
    history: History = field(default_factory=History)
    subscribers: list[Callable[[Change], None]] = field(default_factory=list)

    @property
    def setup(self) -> Setup:
        """The setup of the current target."""
        return self.setups[self.target]

    @property
    def current_image(self) -> ProjectImage | None:
        return self.images.get(self.current)

    @property
    def missing(self) -> list[str]:
        return [name for name, image in self.images.items() if image.source is None]

    @property
    def present(self) -> list[ProjectImage]:
        return [image for image in self.images.values() if image.source is not None]

    @property
    def has_work(self) -> bool:
        """Whether it holds anything that the user would miss."""
        annotated = any(image.is_annotated for image in self.images.values())
        has_setup = any(setup.models or setup.counting.regions for setup in self.setups.values())
        return annotated or (has_setup and bool(self.files()))

    def files(self) -> list[Path]:
        sources = (image.source for image in self.images.values())
        return [source.path.resolve() for source in sources if isinstance(source, ImageFile)]

    def marked(self, setup: Setup | None = None) -> list[ProjectImage]:
        """The images to learn from, in the order in which the command takes a folder's images."""
        setup = setup or self.setup
        usable = (image for image in self.present if not image.closed)
        marked = (image for image in usable if any(image.annotations_for(setup).marks))
        return sorted(marked, key=lambda image: image.name)

    def taught(self, setup: Setup | None = None) -> list[ProjectImage]:
        """The marked images, and a bounded number of those that have only corrections."""
        setup = setup or self.setup
        marked = self.marked(setup)
        corrections = {
            image: image.count_annotations(setup).corrections
            for image in self.present
            if image.annotations and not image.closed and image not in marked
        }
        corrected = [image for image, edits in corrections.items() if not edits.empty]
        corrected.sort(key=lambda image: -len(corrections[image].classes))
        # The marked images come first, since the first one decides the model's pixel size.
        return marked + sorted(corrected[:_MOST_CORRECTED], key=lambda image: image.name)

    def corrections_teach(self, setup: Setup | None = None) -> bool:
        """Whether the model that finds the objects learns from corrections too."""
        setup = setup or self.setup
        is_default = setup.finder == "flim" and setup.learning.decoder == "learned"
        return is_default and setup.default_finder is not None and self.can_learn(setup)

    def marker_counts(self, setup: Setup | None = None) -> tuple[int, int]:
        """How much is marked as objects, and as background."""
        setup = setup or self.setup
        counts = [image.annotations_for(setup).marks for image in self.marked(setup)]
        return sum(objects for objects, _ in counts), sum(background for _, background in counts)

    def can_learn(self, setup: Setup | None = None) -> bool:
        """Learning needs objects and background. A starting model can supply either."""
        counts = self.marker_counts(setup)
        return any(counts) if (setup or self.setup).starting_model else all(counts)

    def class_names(self, target: Target | None = None) -> tuple[str, ...]:
        """A target's classes, from its models, markers and corrections, in the report's order."""
        setup = self.setups[target or self.target]
        names = list(setup.pipeline.class_names) if setup.pipeline else []
        if self.marked(setup) or not names:
            names += setup.class_names
        for image in self.images.values():
            if image.annotations:
                names += image.count_annotations(setup).corrections.class_names
        return tuple(dict.fromkeys(names))

    def add(self, image: ProjectImage) -> ProjectImage:
        """List an image, under another name if its name is taken."""
        name, number = image.name, 1
        while image.name in self.images:
            number += 1
            image.name = f"{name} ({number})"
        self.images[image.name] = image
        return image

    def snapshot(self) -> "Project":
        """A copy for another thread. It leaves out the plain images that the source lists."""
        kept = [image for image in self.images.values() if image.is_annotated or not self.source]
        images = {image.name: copy(image) for image in kept}
        return Project(self.setups, images, self.source, self.current)

    def replace_setup(self, setup: Setup) -> None:
        """For what follows from earlier changes, such as a learned model. It is no undo step."""
        self.setups = self.setups | {setup.target: setup}

    def declare_classes(self, names: Iterable[str]) -> None:
        """Make class names known. The earlier ones give way while no marker uses them."""
        marked = any(
            key.endswith(self.target) and any(annotations.marks)
            for image in self.images.values()
            for key, annotations in image.annotations.items()
        )
        in_use = self.setup.class_names if marked else ()
        if known := tuple(dict.fromkeys(n for n in (*in_use, *names) if n != BACKGROUND)):
            self.replace_setup(self.setup.changed(class_names=known))

    # The changes that a user makes.

    def switch_to(self, target: Target) -> None:
        """Go on with the objects, or with the children inside them."""
        if target == self.target:
            return
        self.replace_setup(self._setup_or_new(target))
        self.target = target
        self._notify(Change())

    def _setup_or_new(self, target: Target) -> Setup:
        reading = self.setup.reading.model_copy(update={"channels": ()})
        return self.setups.get(target) or Setup(target=target, reading=reading)

    def set_children(self, model: Model | None, channels: tuple[str, ...]) -> None:
        """Find the children with another model, or in other channels, where those are given."""
        setup = self._setup_or_new("children")
        if model:
            setup = Setup(target="children", reading=setup.reading).changed(
                models={model.kind: model}, finder=model.kind
            )
        if model or channels:
            setup = setup.changed(reading=setup.reading.model_copy(update={"channels": channels}))
        self._record("model")
        self.replace_setup(setup)
        self._notify(Change())

    def remove_children(self) -> None:
        annotated = [image for image in self.images.values() if image.is_annotated]
        self._record("removal of the children", annotated)
        self.setups, self.target = {"objects": self.setups["objects"]}, "objects"
        for image in annotated:
            items = image.annotations.items()
            image.annotations = {key: drawn for key, drawn in items if key.endswith("objects")}
        self._notify(Change())

    def configure(self, target: Target | None = None, **fields: Any) -> None:
        """Change fields of a target's setup, by default of the current one's."""
        self._record("model" if "models" in fields else "setting")
        setup = self.setups[target or self.target].changed(**fields)
        if "learning" in fields and self.can_learn(setup):
            setup = setup.changed(stale=True)
        self.replace_setup(setup)
        self._notify(Change())

    def use_model(self, model: Model, target: Target | None = None, **fields: Any) -> None:
        setup = self.setups[target or self.target]
        self.configure(setup.target, models=setup.models_with(model), **fields)

    def use_ready_model(self, model: Model) -> None:
        self.configure(models=self.setup.models | {"ready": model}, finder="ready")

    def set_counting(self, **fields: Any) -> None:
        """Change the rules by which the objects are counted and measured."""
        counting = CountSettings.preset(**dict(self.setups["objects"].counting) | fields)
        if counting != self.setups["objects"].counting:
            self.configure("objects", counting=counting)

    def set_reading(self, **fields: Any) -> None:
        """Change how the images are read. Each target keeps its own channels."""
        reading = ImageSettings.preset(**dict(self.setup.reading) | fields)
        if reading == self.setup.reading:
            return
        other_names = reading.name_pattern != self.setup.reading.name_pattern
        self._record("setting")
        for setup in self.setups.values():
            channels = reading.channels if setup.target == self.target else setup.reading.channels
            changed = setup.changed(reading=reading.model_copy(update={"channels": channels}))
            if changed.reading != setup.reading:
                self.replace_setup(changed.changed(stale=self.can_learn(changed)))
        self._notify(Change(changes_reading=True, changes_listing=other_names))

    def annotate(self, image: ProjectImage, **fields: Any) -> None:
        """Change an image's markers, corrections or count by hand, for the current target."""
        before = image.annotations_for(self.setup)
        if (after := before.changed(**fields)) is before:
            return
        marked = bool(fields.keys() & {"clicks", "strokes"})
        self._record("marker" if marked else "change", [image])
        image.annotations = image.annotations | {image.annotation_key(self.setup): after}
        if marked and self.can_learn():
            self.replace_setup(self.setup.changed(stale=True, finder="flim"))
        elif marked:  # the model at hand goes on counting until there is enough to learn from
            self.replace_setup(self.setup.changed(stale=False))
        elif "corrections" in fields and self.corrections_teach():
            self.replace_setup(self.setup.changed(stale=True))
        self._notify(Change(image, changes_count="hand_count" not in fields))

    def correct(self, corrections: dict[ProjectImage, Corrections]) -> None:
        """Change the corrections of several images, as one step to undo."""
        self._record("verdict", corrections)
        for image, edits in corrections.items():
            changed = image.annotations_for(self.setup).changed(corrections=edits)
            image.annotations = image.annotations | {image.annotation_key(self.setup): changed}
        if self.corrections_teach():
            self.replace_setup(self.setup.changed(stale=True))
        self._notify(Change())

    def set_threshold(self, threshold: float) -> None:
        """The score that an object needs. Nothing has to be learned anew."""
        setup, change = self.setup, {"threshold": threshold}
        if (model := setup.default_finder) is None or model.threshold == threshold:
            return
        self._record("threshold")
        settings = model.settings.model_copy(update=change)
        models = setup.models | {
            setup.finder: model.model_copy(update=change | {"settings": settings})
        }
        if setup.learning.decoder == "learned":
            setup = setup.changed(learning=setup.learning.model_copy(update=change))
        self.replace_setup(setup.changed(models=models))
        self._notify(Change())

    def set_regions(
        self, image: ProjectImage, regions: Sequence[Region], shared: Sequence[Region]
    ) -> None:
        """Give an image its own `regions`, and all images the `shared` ones."""
        setup = self.setups["objects"]
        if (tuple(regions), tuple(shared)) == (image.regions, setup.counting.regions):
            return
        self._record("change of regions", [image])
        image.set_regions(regions)
        self._set_shared_regions(shared)
        self._notify(Change(image))

    def rename_class(self, old: str, new: str) -> None:
        """In the markers, corrections and models of the current target."""
        new = checked_class_name(new, old, self.class_names())
        setup = rename_in_setup(self.setup, old, new)
        annotated = [image for image in self.images.values() if image.is_annotated]
        self._record("new name", annotated)
        for image in annotated:
            image.annotations = rename_in_image(image, self.target, old, new)
        self.replace_setup(setup.changed(stale=self.can_learn()))
        self._notify(Change())

    def rename_region(self, image: ProjectImage, old: str, new: str) -> None:
        """A region of all images is renamed in all of them, also where it was adjusted."""
        setup = self.setups["objects"]
        is_shared = any(region.name == old for region in setup.counting.regions)
        images = (
            [other for other in self.images.values() if other.regions] if is_shared else [image]
        )
        self._record("new name", images)
        for other in images:
            other.set_regions(rename_in_regions(other.regions, old, new))
        self._set_shared_regions(rename_in_regions(setup.counting.regions, old, new))
        self._notify(Change())

    def _set_shared_regions(self, regions: Sequence[Region]) -> None:
        setup = self.setups["objects"]
        counting = setup.counting.model_copy(update={"regions": tuple(regions)})
        self.replace_setup(setup.changed(counting=counting))

    def undo(self) -> None:
        self._restore(self.history.past, self.history.undone, "undo", "undone")

    def redo(self) -> None:
        self._restore(self.history.undone, self.history.past, "redo", "redone")

    def _restore(
        self, source: deque[Checkpoint], opposite: deque[Checkpoint], verb: str, participle: str
    ) -> None:
        """Go to the last checkpoint of `source`, and put the present state on `opposite`."""
        if not source:
            raise InputError(f"There is nothing to {verb}.")
        checkpoint = source.pop()
        opposite.append(self._checkpoint(checkpoint.what, checkpoint.annotations))
        self.history.revision += 1

        reading = self.setup.reading
        self.setups, self.target = checkpoint.setups, checkpoint.target
        for image, annotations in checkpoint.annotations.items():
            image.annotations = annotations
        touched = list(checkpoint.annotations)
        self._notify(
            Change(
                touched[0] if len(touched) == 1 else None,
                changes_reading=self.setup.reading != reading,
                changes_listing=self.setup.reading.name_pattern != reading.name_pattern,
                remark=f"The last {checkpoint.what} is {participle}.",
            )
        )

    def _checkpoint(self, what: str, images: Iterable[ProjectImage]) -> Checkpoint:
        annotations = {image: image.annotations for image in images}
        return Checkpoint(what, self.setups, self.target, annotations)

    def _record(self, what: str, images: Iterable[ProjectImage] = ()) -> None:
        self.history.record(self._checkpoint(what, images))

    def _notify(self, change: Change) -> None:
        for subscriber in self.subscribers:
            subscriber(change)
