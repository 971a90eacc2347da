"""What the steps of the panel have in common."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_flim_mbnet.widgets.controls.layout import row
from napari_flim_mbnet.widgets.controls.section import PanelSection

_TAB_STYLE = (
    "QPushButton { background: transparent; border-radius: 0; border-bottom: 2px solid gray; }"
    "QPushButton:checked { border-bottom: 3px solid #2f6fde; font-weight: bold; }"
)


class Page(PanelSection):
    """A step, or a tab inside a step. A subclass's docstring is the tooltip of its button."""

    def hint(self) -> str:
        """What to do next."""
        raise NotImplementedError


class TabbedStep(Page):
    """A step that has several pages, of which one is shown."""

    def add_pages(
        self, pages: dict[str, Page], above: tuple[QWidget, ...] = (), fill: bool = True
    ) -> None:
        self.page = next(iter(pages.values()))
        self.tabs = {
            page: self.toggle(title, partial(self.show_page, page), page.__doc__ or "")
            for title, page in pages.items()
        }
        for tab in self.tabs.values():
            tab.setStyleSheet(_TAB_STYLE)
        for widget in (*above, row(*self.tabs.values())):
            self._column.addWidget(widget)
        for page in self.tabs:
            self._column.addWidget(page, stretch=int(fill))

    def show_page(self, page: Page) -> None:
        self.page = page
        self.canvas.choose_tool("")

    def refresh(self) -> None:
        for page, tab in self.tabs.items():
            tab.setChecked(page is self.page)
            page.setVisible(page is self.page)

    def hint(self) -> str:
        return self.page.hint()
