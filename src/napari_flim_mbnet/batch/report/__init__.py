"""One self-contained HTML page about a batch."""

from napari_flim_mbnet.batch.report.page import write_report

__all__ = ["write_report"]
