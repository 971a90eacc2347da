"""Progress bars on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from napari_flim_mbnet.core.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with tqdm(
        total=1, bar_format="{percentage:3.0f}%|{bar:24}| {elapsed}<{remaining} {desc}"
    ) as bar:

        def report(done: int, total: int, message: str) -> None:
            bar.total = total
            bar.set_description_str(message, refresh=False)
            bar.update(done - bar.n)

        yield report
        report(bar.total, bar.total, "Done")
