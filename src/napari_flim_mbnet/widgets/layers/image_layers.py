"""Which image layers show which image of the project."""

from collections.abc import Iterable

from napari import Viewer, layers

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.locating import image_of
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.widgets.layers.adoption import (
    are_channels,
    as_project_image,
    grouped,
    layer_axes,
)
from napari_flim_mbnet.widgets.layers.display import LayerData
from napari_flim_mbnet.widgets.layers.geometry import LayerGeometry
from napari_flim_mbnet.widgets.layers.metadata import is_sample
from napari_flim_mbnet.widgets.layers.overlay_layers import create, is_ours

Group = list[layers.Image]
"""The layers of one image: one, or one for each channel."""


class ImageLayers:
    """The user's layers are only ever hidden. Those that the plugin opens come and go."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._user_groups: dict[ProjectImage, Group] = {}
        self._hidden: list[layers.Layer] = []  # by us, and not by the user
        self._left_out: list[layers.Layer] = []  # they belong to an earlier project
        self._shown: ProjectImage | None = None
        self._ours: Group = []
        self._spare: Group = []  # for the next image, which is quicker than new layers

    def _open(self, group: Iterable[layers.Layer]) -> list[layers.Layer]:
        return [layer for layer in group if layer in self._viewer.layers]

    def _user_layers(self, image: ProjectImage) -> Group:
        return self._open(self._user_groups.get(image, ()))

    # The user's layers join and leave the project.

    def new_groups(self) -> list[Group]:
        self._left_out = self._open(self._left_out)
        known = [
            layer for group in (self._left_out, *self._user_groups.values()) for layer in group
        ]
        images = (layer for layer in self._viewer.layers if isinstance(layer, layers.Image))
        return grouped([layer for layer in images if not is_ours(layer) and layer not in known])

    def adopt(self, project: Project, arrival: ProjectImage, group: Group) -> ProjectImage:
        """List the image of some layers. One that the project knows gets its annotations back."""
        assert arrival.source
        image = image_of(project, arrival.source, arrival.name)
        if image and image not in self._user_groups:
            image.source, image.opened_from = arrival.source, arrival.opened_from
        else:
            image = project.add(arrival)
        self._user_groups[image] = group
        return image

    def take_groups(self) -> dict[ProjectImage, Group]:
        """For another project, which adopts them."""
        groups, self._user_groups = self._user_groups, {}
        return groups

    def forget(self, keep_layers_out: bool) -> None:
        """For another project, which takes the layers that are open now or leaves them out."""
        for group in self.take_groups().values() if keep_layers_out else ():
            self._hide(self._open(group))
        for layer in [layer for layer in self._viewer.layers if is_sample(layer)]:
            if keep_layers_out:
                self._viewer.layers.remove(layer)
        self._user_groups = {}
        self._left_out = list(self._viewer.layers) if keep_layers_out else []

    def drop_closed(self, project: Project) -> list[ProjectImage]:
        """The images whose layers were all deleted."""
        closed = [image for image in self._user_groups if not self._user_layers(image)]
        for image in closed:
            self._drop(project, image)
        if self._shown and self._ours and not self._open(self._ours):
            closed.append(self._shown)
        return closed

    def _drop(self, project: Project, image: ProjectImage) -> None:
        del self._user_groups[image]
        image.closed = True
        if not (image.is_annotated or project.source):
            project.images.pop(image.name, None)

    def read_again(self, image: ProjectImage) -> bool:
        """Take the user's layers anew, after a change to their pixels or scale."""
        group = self._user_layers(image)
        if is_complete := bool(group) and group == self._user_groups[image]:
            image.source = as_project_image(group).source
        return is_complete

    def join(self, project: Project, chosen: list[layers.Layer]) -> ProjectImage:
        """Make some layers the channels of one image."""
        group = [layer for layer in self._viewer.layers if layer in chosen]
        usable = all(isinstance(layer, layers.Image) and not is_ours(layer) for layer in group)
        if len(group) < 2 or not usable or not all(are_channels(group[0], c) for c in group):
            raise InputError("Select two or more grey image layers of one size in the layer list.")
        for image, earlier in list(self._user_groups.items()):
            if any(layer in group for layer in earlier):
                self._drop(project, image)
        for layer in group:
            layer.blending = "additive"
        return self.adopt(project, as_project_image(group), group)

    # Showing one image.

    def shows_as_it_is(self, image: ProjectImage, reading: ImageSettings) -> bool:
        """Whether layers of the user show the image. A projection needs layers of its own."""
        if not self._user_layers(image):
            return False
        image.open(reading)
        return not image.is_projected(reading)

    def may_use_micrometres(self) -> bool:
        """napari warns about layers in pixels beside layers in micrometres, even hidden ones."""
        theirs = (layer for layer in self._viewer.layers if not is_ours(layer))
        return all((1 * layer.units[-1]).check("[length]") for layer in theirs)

    def show(
        self, image: ProjectImage, reading: ImageSettings, data: list[LayerData]
    ) -> LayerGeometry:
        """`data` is the image's `layer_data`, or empty to show the user's layers."""
        self._shown, pixels = image, image.open(reading)
        if data:
            self._ours = self._reuse(data) or [self._add(*channel) for channel in data]
        self.drop_spares()
        group = self._ours or self._user_layers(image)
        for other in self._user_groups.values():
            self._hide([layer for layer in self._open(other) if layer not in group])
        for layer in self._hidden:
            if layer in group:
                layer.visible = True
        self._hidden = [layer for layer in self._open(self._hidden) if layer not in group]
        axes = pixels.grid_axes if data else layer_axes(pixels, group[0])
        return LayerGeometry(pixels, group[0], axes)

    def put_away(self) -> None:
        if self._shown:
            self._hide(self._user_layers(self._shown))
        self._spare += self._ours
        self._shown, self._ours = None, []

    def drop_spares(self) -> None:
        spare, self._spare = self._open(self._spare), []
        for layer in spare:
            self._viewer.layers.remove(layer)

    def _hide(self, group: list[layers.Layer]) -> None:
        for layer in group:
            if layer.visible:
                layer.visible = False
                self._hidden.append(layer)

    def _add(self, data: object, style: dict, kind: str) -> layers.Image:
        layer = create(data, style, kind)
        self._viewer.layers.append(layer)
        return layer

    def _reuse(self, data: list[LayerData]) -> Group:
        spare, first_style = self._open(self._spare), data[0][1]
        if len(spare) != len(data) or first_style["multiscale"] or spare[0].multiscale:
            return []
        same_axes = list(spare[0].axis_labels) == first_style["axis_labels"]
        if spare[0].rgb != first_style["rgb"] or not same_axes:
            return []
        for layer, (pixels, style, _) in zip(spare, data, strict=True):
            layer.data, layer.name, layer.visible = pixels, style["name"], True
            layer.scale, layer.units = style["scale"], style["units"]
            layer.contrast_limits_range = layer.contrast_limits = style["contrast_limits"]
        self._spare = []
        return spare
