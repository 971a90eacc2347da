"""The fourth step: count a few images by hand, and compare."""

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.agreement import Agreement
from napari_flim_mbnet.analysis.annotations import NO_POINTS
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.project.verification import agreements, verdict
from napari_flim_mbnet.widgets.controls.base import PRIMARY, row, text
from napari_flim_mbnet.widgets.controls.table import Table
from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Step


class VerifyStep(Step):
    """Count a few images by hand, to see how far the model can be trusted."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.found: dict[str, Agreement] = {}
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
        self.verdict, self.table = text(), Table()
        self.table.clicked.connect(self.slot(self._show_row))
        self.add(
            row(self.count_button, self.none_button),
            self.compare_button,
            self.verdict,
            self.table,
            stretch=False,
        )
        self._column.setStretchFactor(self.table, 1)

    def hint(self) -> str:
        if self.session.tool == "hand count":
            return "Click every object once. Go on to other images with ▶, then press Compare."
        if self.found:
            return "Click a row: orange rings are missed objects, and red crosses false ones."
        return "Optional: count three or more images by hand, best ones that you did not mark."

    def refresh(self) -> None:
        if self.found and self.session.setup is not self._compared:
            self.found = {}
            self.verdict.setText("")
            self.table.show_frame(pd.DataFrame())
            self.session.stage.remove("missed", "false")

    def count_none(self) -> None:
        canvas = self.session.shown()
        self.session.amend(canvas.sheet, hand_count=NO_POINTS)
        canvas.show_notes()
        self.session.say(f"You counted nothing in {canvas.sheet.name}.")

    def compare(self) -> None:
        session, sheets = self.session, list(self.session.work.sheets.values())
        session.take_up("")

        def done(found: dict[str, Agreement]) -> None:
            self.found, self._compared = found, session.setup
            taught = [sheet.name for sheet in session.work.marked() if sheet.name in found]
            self.verdict.setText(
                verdict(list(found.values()))
                + (
                    f" The model learned from {', '.join(taught)}, which flatters it."
                    if taught
                    else ""
                )
            )
            rows = [
                (n, a.by_hand, a.by_model, len(a.missed), len(a.false)) for n, a in found.items()
            ]
            self.table.show_frame(
                pd.DataFrame(rows, columns=["image", "you", "model", "missed", "false"])
            )
            self._show_disagreements()
            session.changed.emit()

        session.recount.start_long(
            lambda setup, progress: agreements(setup, sheets, progress), done
        )

    def _show_row(self) -> None:
        if (chosen := self.table.chosen) is not None:
            self.session.browser.choose(chosen["image"], then=self._show_disagreements)

    def _show_disagreements(self) -> None:
        canvas = self.session.canvas
        if canvas and (own := self.found.get(canvas.sheet.name)):
            picture, size = canvas.stage.picture, 2 * marker_size(canvas.stage.picture.image.shape)
            for role, places, symbol, colour in (
                ("missed", own.missed, "ring", "orange"),
                ("false", own.false, "x", "red"),
            ):
                style = {"symbol": symbol, "face_color": colour, "border_width": 0, "size": size}
                canvas.stage.show(
                    role,
                    "points",
                    picture.coordinates(np.rint(places)),
                    picture.placement(),
                    **style,
                )
