"""What the steps of the panel have in common."""

from functools import partial

from napari_flim_mbnet.widgets.controls.base import PanelSection, row
from napari_flim_mbnet.widgets.session import Session


class Step(PanelSection):
    """A subclass's docstring is the tooltip of its tab."""

    def hint(self) -> str:
        """What to do next."""
        raise NotImplementedError


class Fork(Step):
    """A step with several ways to take it, of which one is shown."""

    def __init__(self, session: Session, ways: dict[str, Step]) -> None:
        super().__init__(session)
        self.way = next(iter(ways.values()))
        self.switches = {
            way: self.toggle(title, partial(self.show_way, way), way.__doc__ or "")
            for title, way in ways.items()
        }
        for switch in self.switches.values():
            switch.setStyleSheet(
                "QPushButton { background: transparent; border-radius: 0; "
                "border-bottom: 2px solid gray; }"
                "QPushButton:checked { border-bottom: 3px solid #2f6fde; font-weight: bold; }"
            )
        self._column.addWidget(row(*self.switches.values()))
        for way in self.switches:
            self._column.addWidget(way, stretch=1)

    def show_way(self, way: Step) -> None:
        self.way = way
        self.session.take_up("")

    def refresh(self) -> None:
        for way, switch in self.switches.items():
            switch.setChecked(way is self.way)
            way.setVisible(way is self.way)

    def hint(self) -> str:
        return self.way.hint()
