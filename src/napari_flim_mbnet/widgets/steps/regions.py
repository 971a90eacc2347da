"""Draw, name and share the regions in which objects count."""

from functools import partial

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.settings.regions import Region
from napari_flim_mbnet.widgets.controls.layout import row
from napari_flim_mbnet.widgets.controls.section import Entries, PanelSection
from napari_flim_mbnet.widgets.session.session import Session

REGION_HINTS = {
    "rectangle": "Drag a rectangle on the image.",
    "circle": "Drag across the circle, from one edge to the opposite edge.",
    "lasso": "Drag around the region.",
    "move region": "Click a region's outline. Then drag it, or one of its handles.",
}


class RegionControls(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        titles = {"rectangle": "Rectangle", "circle": "Circle", "lasso": "Freehand"}
        buttons = [
            self.tool(title, tool, f"{REGION_HINTS[tool]} Only objects inside regions count.")
            for tool, title in titles.items()
        ]
        self.edit_button = self.menu(
            "Regions", self._menu, "Rename, move or delete a region, or use it in all images."
        )
        self.add(row(*buttons, self.edit_button), stretch=False)

    def _regions(self) -> tuple[tuple[Region, ...], tuple[Region, ...]]:
        """The image's own regions, and those of all images."""
        return self.canvas.shown_image().regions, self.project.setups["objects"].counting.regions

    def _menu(self) -> Entries:
        of_image, shared = self._regions()
        if not (of_image or shared):
            return {"Draw a region first": partial(self.canvas.choose_tool, "rectangle")}
        entries: Entries = {"Move or resize": partial(self.canvas.choose_tool, "move region")}
        for name in dict.fromkeys(region.name for region in (*shared, *of_image)):
            rename = partial(self.rename, name)
            entries[f"{name}: rename…"] = partial(
                self.ask_for_name, "Rename a region", name, rename
            )
            if _named(of_image, name):
                entries[f"{name}: use in all images"] = partial(self.share, name)
            else:
                entries[f"{name}: adjust in this image alone"] = partial(self.copy_here, name)
            entries[f"{name}: delete"] = partial(self.delete, name)
        entries["Delete all"] = partial(self._set, (), ())
        return entries

    def _set(self, own: tuple[Region, ...], shared: tuple[Region, ...]) -> None:
        self.project.set_regions(self.canvas.shown_image(), own, shared)

    def rename(self, old: str, new: str) -> None:
        """Shapes that have the same name are one region."""
        if not (new := new.strip()):
            raise InputError("A region needs a name. Type one, such as dish.")
        self.project.rename_region(self.canvas.shown_image(), old, new)

    def share(self, name: str) -> None:
        of_image, shared = self._regions()
        self._set(_without(of_image, name), _without(shared, name) + _named(of_image, name))

    def copy_here(self, name: str) -> None:
        """An image's own region takes the place of the shared one with its name."""
        of_image, shared = self._regions()
        self._set(of_image + _named(shared, name), shared)
        self.canvas.choose_tool("move region")

    def delete(self, name: str) -> None:
        of_image, shared = self._regions()
        self._set(
            _without(of_image, name), shared if _named(of_image, name) else _without(shared, name)
        )


def _named(regions: tuple[Region, ...], name: str) -> tuple[Region, ...]:
    return tuple(region for region in regions if region.name == name)


def _without(regions: tuple[Region, ...], name: str) -> tuple[Region, ...]:
    return tuple(region for region in regions if region.name != name)
