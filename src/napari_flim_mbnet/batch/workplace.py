"""Where a run keeps what is unfinished. Workers write only here, never among the results."""

import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_flim_mbnet.core.rle import NO_RUNS
from napari_flim_mbnet.io.atomic import replacing


class Stopped(Exception):
    """The run that a task belongs to is over."""


class Workplace(NamedTuple):
    path: Path
    run: str
    """Tells this run's tasks from those that a cluster may still have of a killed one."""

    @property
    def drafts(self) -> Path:
        return self.path / "drafts"

    @property
    def running(self) -> Path:
        """A file that exists while the run does. It reaches threads and other machines alike."""
        return self.drafts / self.run

    def check(self, *_: object) -> None:
        """As a progress callback, this cancels a task whose run is over."""
        if not self.running.exists():
            raise Stopped

    def stop(self) -> None:
        self.running.unlink(missing_ok=True)

    def draft(self, suffix: str = "") -> Path:
        """An unused path."""
        return self.drafts / f"{secrets.token_hex(8)}{suffix}"

    def rows(self, key: str) -> Path:
        """A finished image's part of the table of objects."""
        return self.path / "rows" / key

    def tiles(self, key: str) -> "Spill":
        return Spill(self.path / "tiles" / key)


class Spill(NamedTuple):
    """The finished tiles of one image."""

    path: Path

    def has(self, tile: int) -> bool:
        return (self.path / f"{tile}.npz").exists()

    def save(self, tile: int, runs: np.ndarray, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path / f"{tile}.runs") as file:
            file.write(runs.tobytes())
        with replacing(self.path / f"{tile}.npz") as file:
            np.savez(file, **arrays)

    def runs(self, tile: int) -> np.ndarray:
        """Mapped, so that a few rows of them cost little."""
        path = self.path / f"{tile}.runs"
        if not path.stat().st_size:  # an empty file cannot be mapped
            return NO_RUNS
        return np.asarray(np.memmap(path, np.int32, "r")).reshape(-1, NO_RUNS.shape[1])

    def arrays(self, tile: int) -> dict[str, np.ndarray]:
        with np.load(self.path / f"{tile}.npz") as arrays:
            return dict(arrays)

    def clear(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
