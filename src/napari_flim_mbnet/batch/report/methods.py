"""A methods paragraph that says what was really done, with its references."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from napari_flim_mbnet.batch.sources import own_version
from napari_flim_mbnet.batch.tables.design import Design
from napari_flim_mbnet.io.container import checksum
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.io.results import PROGRAM
from napari_flim_mbnet.mbnet.ready import READY_MODELS
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.settings.base import Settings
from napari_flim_mbnet.settings.counting import CountSettings

_PAPERS = {
    "flim": "Martinelli JD, Rodrigues Filho ML, Salvagnini FCR, Soares GJ, dos Santos JA, "
    "Falcão AX. FLIM Networks with Bag of Feature Points. arXiv:2602.20845 (2026).",
    "mbnet": "Novel Extreme-Lightweight Fully Convolutional Network for Low Computational Cost in "
    "Microbiological and Cell Analysis: Detection, Quantification, and Segmentation.",
    "classifier": "Enhanced object detection of Enterobius vermicularis eggs using cumulative "
    "transfer learning algorithm.",
}
_TRACKER = "Jaqaman et al. Nature Methods 5:695 (2008), as implemented in laptrack."
_TRAINING_SETS = {
    "nuclei": "Caicedo et al. Cytometry A 95:952 (2019). Image set BBBC039.",
    "blood": "Depto et al. Tissue and Cell 73:101653 (2021). Image set BBBC041Seg.",
}
_EDGES = {
    "half": "Objects on the bottom or right edge, or in a stack's last plane, were left out.",
    "drop": "Objects that touched the image's frame were left out.",
}


class RunDescription(NamedTuple):
    """What a run was given."""

    files: Mapping[str, ImageFile]
    pipeline: Pipeline
    children: Pipeline | None
    counting: CountSettings
    design: Design
    corrected: Collection[str] = ()
    """The images that have corrections or drawn regions."""
    checked: Collection[str] = ()
    """Those of them that the user has wholly checked."""


class Methods(NamedTuple):
    text: str
    references: list[str]
    settings: dict[str, dict[str, object]]
    """Every value, under a title for each task."""


def methods(run: RunDescription, counted: Collection[str]) -> Methods:
    files, pipeline, children, counting, design, corrected, _ = run
    model, checker = pipeline.model, pipeline.classifier
    models = {"Model": model} | ({"Classifier": checker} if checker else {})
    models |= {"Model of the children": children.model} if children else {}
    kinds = list(dict.fromkeys(model.kind for model in models.values()))
    sums = {title: checksum(model) for title, model in models.items()}
    names = {
        title: f"{model.describe(kinds.index(model.kind) + 1)} ({_changes(model.settings)}; "
        f"model checksum {sums[title][:12]})"
        for title, model in models.items()
    }
    text = [
        f"Objects were counted in {_images(len(counted))} with {PROGRAM} {own_version()}. "
        f"They were found by {names['Model']}."
    ]
    references = [_PAPERS[kind] for kind in kinds]
    for name, reference in _TRAINING_SETS.items():
        if checksum(load_model(READY_MODELS[name])) == sums["Model"]:
            references.append(reference)
            text.append(
                f"It is the ready model {name}, trained on the images of [{len(references)}]."
            )
    reading = next((file.settings for file in files.values()), None)
    if reading and reading.projection != "none":
        text.append(f"Stacks were first projected along z ({reading.projection}).")
    if reading and reading.channels:
        text.append(f"The model saw only channel {_listed(reading.channels)}.")
    if pipeline.diameter:
        text.append(f"The objects' diameter was set to {pipeline.diameter:g} pixels.")
    elif size := model.trained_on.pixel_size:
        text.append(f"Images of another known pixel size were resampled to {size[1]:.4g} µm.")
    if checker:
        text.append(f"Artifacts among the objects were rejected by {names['Classifier']}.")
    if len(pipeline.class_names) > 1:
        text.append(f"The classes were {_listed(pipeline.class_names)}.")
    if children:
        text.append(
            f"Their children were found by {names['Model of the children']}. A child belongs to "
            "the object that holds its centroid."
        )
    text += _rules(counting)
    if counting.track:
        references.append(_TRACKER)
        text.append(f"Objects were linked over time by linear assignment [{len(references)}].")
    if design.factors is not None:
        factors = design.factors.dropna().unique()
        factor = f"{factors[0]:,.10g}" if len(factors) == 1 else "each sample's factor"
        text.append(
            f"Counts were multiplied by {factor} to give {design.unit or 'concentrations'}."
        )
    if edited := sum(name in counted for name in corrected):
        text.append(f"In {_images(edited)}, objects were corrected or regions drawn by hand.")
    if failed := len(files) - len(counted):
        text.append(f"{_images(failed)} more could not be counted.")
    if design.condition:
        unit = f"each {design.sample}, with its images pooled," if design.sample else "each image"
        text.append(
            f"Images were compared by {_listed(design.condition)}, and {unit} was one replicate."
        )

    settings = {t: {"SHA-256": sums[t]} | m.settings.model_dump() for t, m in models.items()}
    settings["Counting"] = counting.model_dump() | pipeline.options
    settings["Counting"]["regions"] = " ".join(map(str, counting.regions))
    if reading:
        settings["Reading"] = reading.model_dump()
    return Methods(" ".join(text), references, settings)


def _changes(settings: Settings) -> str:
    """The nearest preset, and what differs from it."""
    values = settings.model_dump()
    changes = {
        name: [f"{k} = {values[k]}" for k, v in settings.preset(name) if getattr(settings, k) != v]
        for name in ("default", *settings.presets)
    }
    name = min(changes, key=lambda preset: len(changes[preset]))
    text = "default settings" if name == "default" else f"the preset {name}"
    return f"{text}, except {_listed(changes[name])}" if changes[name] else text


def _rules(counting: CountSettings) -> list[str]:
    # A model may drop objects at the frame by itself, so counting all of them is not claimed.
    rules = [] if counting.edge == "count" else [_EDGES[counting.edge]]
    if names := [*dict.fromkeys(region.name for region in counting.regions)]:
        rules.append(f"Only objects whose centroid lay in {_listed(names)} were counted.")
    if counting.ring:
        rules.append(f"A ring of {counting.ring} pixels around each object was measured too.")
    if counting.keep:
        rules.append(f"Only objects with {_listed(counting.keep)} were counted.")
    if counting.positive:
        rules.append(f"Objects with {_listed(counting.positive)} were called positive.")
    return rules


def _images(count: int) -> str:
    return f"{count:,} image" + "s" * (count != 1)


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
