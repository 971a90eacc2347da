"""Which image layers show which image of the project."""

from typing import Any

from napari import Viewer, layers

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.widgets.layers.adoption import are_channels, as_sheet, grouped, layer_axes
from napari_flim_mbnet.widgets.layers.geometry import LayerGeometry
from napari_flim_mbnet.widgets.layers.overlay_layers import create, is_ours


class ImageLayers:
    """The user's own layers are only ever hidden. Those that the plugin opened come and go."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._groups: dict[ProjectImage, list[layers.Image]] = {}
        self._hidden: list[layers.Layer] = []
        self._left_out: list[layers.Layer] = []
        self._spare: list[layers.Image] = []  # for the next image, which is quicker than new ones

    def layers_of(self, sheet: ProjectImage) -> list[layers.Image]:
        return [layer for layer in self._groups.get(sheet, ()) if layer in self._viewer.layers]

    def forget(self, keep_layers_out: bool) -> None:
        """For another project, which takes the layers that are open now or leaves them out."""
        for sheet in list(self._groups) if keep_layers_out else ():
            self.put_away(sheet)
        self._left_out = list(self._viewer.layers) * keep_layers_out
        self._groups = {}

    def drop_closed(self, work: Project) -> list[ProjectImage]:
        """The images whose layers were all deleted."""
        closed = [sheet for sheet in self._groups if not self.layers_of(sheet)]
        for sheet in closed:
            if not is_ours(self._groups.pop(sheet)[0]):
                sheet.set_aside = True
                if sheet.notes.empty:
                    work.sheets.pop(sheet.name, None)
        return closed

    def adopt_new(self, work: Project) -> list[ProjectImage]:
        self._left_out = [layer for layer in self._left_out if layer in self._viewer.layers]
        known = [layer for group in (self._left_out, *self._groups.values()) for layer in group]
        images = (layer for layer in self._viewer.layers if isinstance(layer, layers.Image))
        new = [layer for layer in images if not is_ours(layer) and layer not in known]
        return [self._adopt(work, group) for group in grouped(new)]

    def _adopt(self, work: Project, group: list[layers.Image]) -> ProjectImage:
        sheet = as_sheet(group)
        earlier = work.sheets.get(sheet.name)
        if (
            earlier
            and sheet.source
            and earlier not in self._groups
            and work.shows(earlier, sheet.source)
        ):
            earlier.source, sheet = sheet.source, earlier  # it comes back to its notes
        else:
            work.add(sheet)
        self._groups[sheet] = group
        return sheet

    def reread(self, sheet: ProjectImage) -> bool:
        """Take a user's layer anew, after a change to its pixels or scale."""
        group = self.layers_of(sheet)
        if theirs := bool(group) and group == self._groups[sheet] and not is_ours(group[0]):
            sheet.source = as_sheet(group).source
        return theirs

    def join(self, work: Project, chosen: list[Any]) -> ProjectImage:
        """Make some layers the channels of one image."""
        group = [layer for layer in self._viewer.layers if layer in chosen]
        usable = all(isinstance(layer, layers.Image) and not is_ours(layer) for layer in group)
        if len(group) < 2 or not usable or not all(are_channels(group[0], own) for own in group):
            raise InputError("Select two or more grey image layers of one size in the layer list.")
        for sheet in [s for s, own in self._groups.items() if any(layer in group for layer in own)]:
            del self._groups[sheet]
            sheet.set_aside = True
            if sheet.notes.empty:
                del work.sheets[sheet.name]
        for layer in group:
            layer.blending = "additive"
        return self._adopt(work, group)

    def put_away(self, sheet: ProjectImage) -> None:
        for layer in self.layers_of(sheet):
            if is_ours(layer):
                self._groups.pop(sheet, None)
                self._spare.append(layer)
            elif layer.visible:
                layer.visible = False
                self._hidden.append(layer)

    def bring_out(
        self, sheet: ProjectImage, image: Image, data: list[Any], reading: ImageSettings
    ) -> LayerGeometry:
        """Show an image. `data` is its `layer_data`, unless it has layers already."""
        if not (group := self.layers_of(sheet)):
            group = self._groups[sheet] = self._reuse(data) or [self._add(*own) for own in data]
        self.drop_spares()
        for other in [other for other in self._groups if other is not sheet]:
            self.put_away(other)
        for layer in [layer for layer in self._hidden if layer in group]:
            layer.visible = True
        self._hidden = [
            own for own in self._hidden if own not in group and own in self._viewer.layers
        ]
        axes = image.grid_axes if is_ours(group[0]) else layer_axes(sheet, group[0], reading)
        return LayerGeometry(image, group[0], axes)

    def _add(self, data: Any, style: dict[str, Any], kind: str) -> layers.Image:
        layer = create(data, style, kind)
        self._viewer.layers.append(layer)
        return layer

    def _reuse(self, data: list[Any]) -> list[layers.Image]:
        spare, style = [layer for layer in self._spare if layer in self._viewer.layers], data[0][1]
        if len(spare) != len(data) or style["multiscale"] or spare[0].multiscale:
            return []
        if (spare[0].rgb, list(spare[0].axis_labels)) != (style["rgb"], style["axis_labels"]):
            return []
        for layer, (pixels, own, _) in zip(spare, data, strict=True):
            layer.data, layer.name, layer.visible = pixels, own["name"], True
            layer.scale, layer.units = own["scale"], own["units"]
            layer.contrast_limits_range = layer.contrast_limits = own["contrast_limits"]
        self._spare = []
        return spare

    def drop_spares(self) -> None:
        for layer in self._spare:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
        self._spare = []
