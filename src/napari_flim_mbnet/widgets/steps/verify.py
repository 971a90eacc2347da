"""The fourth step: count a few images by hand, and compare."""

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.agreement import Agreement
from napari_flim_mbnet.analysis.annotations import NO_POINTS
from napari_flim_mbnet.project.checking.verification import agreements, describe_agreement
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.widgets.controls.layout import row, text
from napari_flim_mbnet.widgets.controls.section import PRIMARY
from napari_flim_mbnet.widgets.controls.table import Table
from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.steps.base import Page


class VerifyStep(Page):
    """Count a few images by hand, to see how far the model can be trusted."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.agreements: dict[str, Agreement] = {}
        self._compared: Setup | None = None
        self.count_button = self.tool(
            "Count by hand", "hand count", "Click every object. The model's are hidden meanwhile."
        )
        self.none_button = self.button(
            "There are none", self.count_none, "This image has no object."
        )
        self.compare_button = self.button(
            "Compare", self.compare, "Compare the model with all images that you counted.", PRIMARY
        )
        self.conclusion, self.table = text(), Table()
        self.table.clicked.connect(self.slot(self._show_row))
        self.add(
            row(self.count_button, self.none_button),
            self.compare_button,
            self.conclusion,
            self.table,
            stretch=False,
        )
        self._column.setStretchFactor(self.table, 1)

    def hint(self) -> str:
        if self.canvas.tool == "hand count":
            return "Click every object once. Go on to other images with ▶, then press Compare."
        if self.agreements:
            return "Click a row: orange rings are missed objects, and red crosses false ones."
        return "Optional: count three or more images by hand, best ones that you did not mark."

    def refresh(self) -> None:
        if self.agreements and self.project.setup is not self._compared:
            self.agreements = {}
            self.conclusion.setText("")
            self.table.show_frame(pd.DataFrame())
            self.canvas.overlays.remove("missed", "false")

    def count_none(self) -> None:
        image = self.canvas.shown_image()
        self.project.annotate(image, hand_count=NO_POINTS)
        self.workspace.say(f"You counted nothing in {image.name}.")

    def compare(self) -> None:
        images = self.project.present
        self.canvas.choose_tool("")
        self.live_count.start_long_job(
            lambda setup, progress: agreements(setup, images, progress), self._show_agreements
        )

    def _show_agreements(self, found: dict[str, Agreement]) -> None:
        self.agreements, self._compared = found, self.project.setup
        words = describe_agreement(list(found.values()))
        if marked := [image.name for image in self.project.marked() if image.name in found]:
            words += f" The model learned from {', '.join(marked)}, so new images may agree less."
        self.conclusion.setText(words)
        rows = [(n, a.by_hand, a.by_model, len(a.missed), len(a.false)) for n, a in found.items()]
        columns = ["image", "you", "model", "missed", "false"]
        self.table.show_frame(pd.DataFrame(rows, columns=columns))
        self._show_disagreements()
        self.workspace.changed.emit()

    def _show_row(self) -> None:
        if (chosen := self.table.chosen) is not None:
            self.browser.show(chosen["image"], then=self._show_disagreements)

    def _show_disagreements(self) -> None:
        if not (self.canvas.image and (agreement := self.agreements.get(self.canvas.image.name))):
            return
        geometry = self.canvas.geometry
        size = 2 * marker_size(geometry.image.shape)
        for role, places, symbol, colour in (
            ("missed", agreement.missed, "ring", "orange"),
            ("false", agreement.false, "x", "red"),
        ):
            style = {"symbol": symbol, "face_color": colour, "border_width": 0, "size": size}
            points = geometry.coordinates(np.rint(places))
            self.canvas.overlays.show(role, "points", points, geometry.placement(), **style)
