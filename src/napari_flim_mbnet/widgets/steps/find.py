"""The first step: get objects from markers or from a trained model."""

from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.steps.base import TabbedStep
from napari_flim_mbnet.widgets.steps.mark import MarkPage
from napari_flim_mbnet.widgets.steps.mbnet import MbnetPage
from napari_flim_mbnet.widgets.steps.reading import ReadingSettings
from napari_flim_mbnet.widgets.steps.target import TargetChooser


class FindStep(TabbedStep):
    """Find the objects, from a few clicks or with a trained network."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.target, self.reading = TargetChooser(session), ReadingSettings(session)
        self.mark, self.mbnet = MarkPage(session), MbnetPage(session)
        self._uses_mbnet = False
        pages = {"From my clicks": self.mark, "With MBnet": self.mbnet}
        self.add_pages(pages, above=(self.target,), fill=False)
        self.add(self.reading)

    def refresh(self) -> None:
        pipeline = self.project.setup.pipeline
        uses_mbnet = bool(pipeline and pipeline.model.kind == "mbnet")
        if uses_mbnet != self._uses_mbnet:
            self._uses_mbnet, self.page = uses_mbnet, self.mbnet if uses_mbnet else self.mark
        super().refresh()
