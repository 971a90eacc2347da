"""The image on show with its layers: what the user draws goes into the project, and results out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.results import ImageResult
from napari_flim_mbnet.widgets.layers import tools
from napari_flim_mbnet.widgets.layers.annotation_layers import AnnotationLayers
from napari_flim_mbnet.widgets.layers.colours import Colours, class_colours, displayed_brightness
from napari_flim_mbnet.widgets.layers.geometry import LayerGeometry
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers
from napari_flim_mbnet.widgets.layers.region_layer import RegionLayer
from napari_flim_mbnet.widgets.layers.result_layers import ResultLayers, typical_width
from napari_flim_mbnet.widgets.session.workspace import Workspace

_SHARE_OF_VIEW = 0.7  # that an object fills after a jump to it
_MOST_ZOOM = 24  # screen pixels for one of the image's


class Canvas(QObject):
    count_wanted = Signal()
    image_shown = Signal()
    object_picked = Signal(int)
    """The user clicked the object with this label."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self._viewer = workspace, workspace.viewer
        self.overlays = OverlayLayers(workspace.viewer)
        self.annotations = AnnotationLayers(self.overlays, self._annotations_drawn)
        self.regions = RegionLayer(self.overlays, partial(self._now_and_soon, self._take_regions))
        self.results = ResultLayers(self.overlays, partial(self._now_and_soon, self.take_edits))
        self.image: ProjectImage | None = None
        self.tool = ""
        """A key of `tools.TOOLS`. While it is empty, the mouse is napari's."""
        self.marks_background = False
        self._class_name = ""
        self._brightness = 0.0
        self.is_editing = False
        """Whether the mouse is down in the segmentation."""
        self.result_was_held_back = False
        self._is_taking_drawing = False

    @property
    def geometry(self) -> LayerGeometry:
        self.shown_image()
        return self.overlays.geometry

    @property
    def pixels(self) -> Image:
        """The image on show, with the channels of the current target chosen."""
        return self.shown_image().open(self._workspace.project.setup.reading)

    @property
    def measured_image(self) -> Image:
        """The image on show as it is measured, which is without a pixel size that proved false."""
        return self.result.prediction.image if self.result else self.geometry.image

    @property
    def result(self) -> ImageResult | None:
        return self.results.result

    @property
    def time_point(self) -> int:
        return self.geometry.view(self._viewer.dims.point).t

    @property
    def class_name(self) -> str:
        """The class of the next object markers."""
        names = self._workspace.project.setup.class_names
        return self._class_name if self._class_name in names else names[0]

    def shown_image(self) -> ProjectImage:
        """Raises an error that says why, if no image is on show."""
        if self.image is None:
            project = self._workspace.project
            if project.current_image:
                project.current_image.open(project.setup.reading)  # which says what is wrong
            raise InputError("No image is shown. Open one, or try File > Open Sample.")
        return self.image

    def is_showing(self, geometry: LayerGeometry) -> bool:
        """Whether the image that a job started on is still on show."""
        return self.image is not None and self.overlays.geometry is geometry

    def colours(self, *further_classes: str) -> Colours:
        project = self._workspace.project
        names = (*project.class_names(), *further_classes, *project.setup.class_names)
        return class_colours(names, self._brightness)

    def begin(self, image: ProjectImage, geometry: LayerGeometry) -> None:
        self.image = image
        self._brightness = displayed_brightness(geometry)
        self.overlays.begin(geometry, image.name)

    def end(self) -> None:
        if self.image:
            self.take_edits()
            self.image = self.results.result = None
            self.overlays.end()

    # From the project to the layers.

    def show_annotations(self) -> None:
        """Show the annotations as they are now, and give the mouse to the tool."""
        if self.image is None or self._is_taking_drawing:
            return
        project = self._workspace.project
        setup, (role, _) = project.setup, tools.TOOLS.get(self.tool, ("", ""))
        shared = project.setups["objects"].counting.regions
        self.regions.show(self.image.regions, shared, wanted=role == "regions")
        colours = self.colours()
        self.annotations.show(self.image.annotations_for(setup), setup.class_names, colours, role)
        next_label = BACKGROUND if self.marks_background else self.class_name
        self.annotations.mark_as(next_label, setup.class_names)
        tools.activate(self.overlays, self.tool)

    def show_result(self, result: ImageResult) -> None:
        """A result that would overwrite an edit is dropped. Another one follows that has it."""
        self.result_was_held_back = self.is_editing
        if self.image is None or self.is_editing or self.take_edits():
            return
        project = self._workspace.project
        is_first = self.overlays.layer("segmentation") is None
        has_classifier = "classifier" in project.setup.models and project.setup.checked
        self.results.show(result, self.colours(*result.corrected.class_names), has_classifier)
        self.annotations.restyle(self.colours(), typical_width(result.analysis.measured) or np.inf)
        if is_first:
            tools.activate(self.overlays, self.tool)

    def point_out(self, low: np.ndarray, high: np.ndarray, move: bool = True) -> None:
        """Ring a box of (t, z, y, x), and let it fill the view."""
        geometry, viewer = self.geometry, self._viewer
        style = {"face_color": "transparent", "border_color": "#ff9f1a", "border_width": 0.015}
        centre = (low + high - 1)[None, 2:] / 2
        ring, _ = self.overlays.show("chosen", "points", centre, geometry.flat_placement(), **style)
        ring.size, ring.selected_data = 1.15 * np.linalg.norm((high - low)[2:]), set()
        if not move:
            return
        first, last = geometry.world(low - 0.5), geometry.world(high - 0.5)
        middle = (first + last) / 2
        for index, axis in enumerate(geometry.axes):
            if axis in "TZ":
                viewer.dims.set_point(index - geometry.ndim, middle[index])
        displayed = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
        viewer.scene.camera.center = tuple(middle[displayed])
        filling = _SHARE_OF_VIEW * min(viewer.canvas.size) / np.abs(last - first)[-2:].max()
        viewer.scene.camera.zoom = min(filling, _MOST_ZOOM / geometry.world_pixel_size)

    def fit_to_view(self) -> None:
        if self.image:
            self._viewer.fit_to_view(layers=[self.geometry.layer])

    # The tool that the mouse has.

    def choose_tool(self, tool: str) -> None:
        if self.tool == "hand count":
            self.overlays.set_visible(True, "segmentation", "count")
        self.tool = tool
        if tool:
            self._viewer.dims.ndisplay = 2
        self.show_annotations()
        if tool and self.result and self.overlays.layer("segmentation") is None:
            self.count_wanted.emit()  # the user deleted that layer
        self._workspace.changed.emit()

    def release_mouse(self) -> None:
        """Give the mouse back to napari, when no panel shows the tool or it cannot work."""
        if self.tool:
            self.tool = ""
            self.overlays.set_visible(True, "segmentation", "count")
            tools.activate(self.overlays, "")
            self._workspace.changed.emit()

    def mark_as(self, label: str, tool: str = "") -> None:
        """Go on marking, with a class or the background."""
        self.marks_background = label == BACKGROUND
        if not self.marks_background:
            self._class_name = label
        if tool or self.tool in tools.MARKING:
            self.choose_tool(tool or self.tool)

    # From the layers to the project.

    def take_edits(self) -> bool:
        """Keep what was painted in the segmentation, and say whether anything was."""
        project = self._workspace.project
        if self.image is None or self.result is None or self.result.target != project.target:
            return False
        before = self.image.count_annotations(project.setup).corrections
        if (corrections := self.results.take_edits(before, self.usual_class)) is None:
            return False
        self._annotate(corrections=corrections)
        return True

    @property
    def usual_class(self) -> str:
        """The class of an object that the user draws."""
        pipeline = self._workspace.project.setup.pipeline
        return pipeline.class_names[0] if pipeline else OBJECT

    def _annotations_drawn(self, read: Callable[[], dict[str, Any]]) -> None:
        self._now_and_soon(lambda: self._annotate(**read()))

    def _annotate(self, **fields: Any) -> None:
        self._take(partial(self._workspace.project.annotate, self.shown_image(), **fields))

    def _take_regions(self) -> None:
        project = self._workspace.project
        self._take(partial(project.set_regions, self.shown_image(), *self.regions.read()))
        self._workspace.soon.emit(self.regions.tidy)

    def _take(self, change: Callable[[], None]) -> None:
        """The layers show this change already, and napari may still be working on them."""
        self._is_taking_drawing = True
        try:
            change()
        finally:
            self._is_taking_drawing = False

    def _now_and_soon(self, action: Callable[[], Any]) -> None:
        """napari's polygon tool says that it has painted before it does so."""
        geometry = self.overlays.geometry
        self._workspace.attempt(action)
        self._workspace.soon.emit(lambda: self.is_showing(geometry) and action())
