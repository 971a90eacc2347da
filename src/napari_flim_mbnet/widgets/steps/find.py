"""The first step: get objects from markers or from an MBnet."""

from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Fork
from napari_flim_mbnet.widgets.steps.mark import MarkWay
from napari_flim_mbnet.widgets.steps.mbnet import MbnetWay


class FindStep(Fork):
    """Find the objects, from a few clicks or with a trained network."""

    def __init__(self, session: Session) -> None:
        mark, mbnet = MarkWay(session), MbnetWay(session)
        super().__init__(session, {"From my clicks": mark, "With MBnet": mbnet})
        self.mark, self.mbnet = mark, mbnet
        self._finder = "flim"
        self.add(stretch=False)

    def refresh(self) -> None:
        if self._finder != (finder := self.session.setup.finder):
            self._finder, self.way = (
                finder,
                self.mbnet if finder in ("mbnet", "ready") else self.mark,
            )
        super().refresh()
