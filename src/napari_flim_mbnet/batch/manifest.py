"""Who may write in a run's folder, which of its files are ours, and which are still right.

A result is drafted in the workplace, noted in the journal, and only then moved into its place.
So wherever a run is killed, each result in the folder is whole and known to the next run.
"""

import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count, pairwise
from pathlib import Path

import filelock
from pydantic_core import to_json

from napari_flim_mbnet.batch.workplace import Workplace
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.atomic import replacing, writing
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.results import (
    COUNTS,
    OBJECTS,
    PROGRAM,
    Record,
    ResultEntry,
    ResultFolder,
    file_checksum,
)
from napari_flim_mbnet.io.writers.rows import FIRST_COLUMNS, copy_rows, line

_WORKPLACE = ".flim-mbnet-unfinished"
_JOURNAL = "journal"


@contextmanager
def open_manifest(out: Path) -> Iterator["RunManifest"]:
    """Hold a folder for one run. The system lets go of it if the run is killed."""
    place = Workplace(out.absolute() / _WORKPLACE, secrets.token_hex(8))
    lock = filelock.FileLock(place.path / "lock", blocking=False)
    with writing(out):
        place.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {out}. Wait for it, or choose another output folder."
            ) from None
    try:
        yield RunManifest(ResultFolder(out), place)
    finally:
        shutil.rmtree(place.drafts, ignore_errors=True)
        if not (place.path / _JOURNAL).exists():  # nothing to resume
            shutil.rmtree(place.path, ignore_errors=True)
        lock.release()
        with suppress(OSError):  # Windows keeps a folder whose lock is held
            place.path.rmdir()


class RunManifest:
    def __init__(self, folder: ResultFolder, place: Workplace) -> None:
        self.folder, self.place = folder, place
        self.entries: dict[str, ResultEntry] = {}
        """Of the images whose results are in place."""
        self.set_aside: list[Path] = []
        """Where the results that someone had edited are now."""
        self._journal = place.path / _JOURNAL
        self._about: Mapping = {}
        self._extras: Sequence[str] = ()

    def begin(
        self,
        about: Mapping,
        keys: Collection[str],
        planned: Iterable[str],
        extras: Sequence[str],
        inputs: Iterable[Path],
        progress: Progress,
    ) -> None:
        """Keep the earlier results with one of the `keys`, and clear away all others.

        `about` says what makes this run. `planned` are the files that it may write, and `extras`
        those that its caller will.
        """
        self._about, self._extras, out = about, extras, self.folder.path
        record, entries = self._earlier()
        ours: dict[str, str | None] = dict.fromkeys(record.files) | record.checksums
        for entry in entries:
            ours |= entry.files
        self._refuse_to_overwrite([*planned, *extras], ours, inputs)
        found = {}
        for done, name in enumerate(ours):
            progress(done, len(ours), "Checking earlier results")
            if (out / name).exists():
                found[name] = file_checksum(out / name)

        with writing(out):
            shutil.rmtree(self.place.drafts, ignore_errors=True)
            for part in ("drafts", "rows", "tiles"):
                (self.place.path / part).mkdir(exist_ok=True)
            for path in self.place.path.glob("[rt]*/*"):
                if path.name not in keys:
                    _remove(path)
            if record.offsets and found.get(OBJECTS) == ours[OBJECTS]:
                self._take_rows_back(record, keys)
            for entry in entries:
                rows = self.place.rows(entry.key)
                whole = all(found.get(name) == own for name, own in entry.files.items())
                if whole and rows.exists() and file_checksum(rows) == entry.rows:
                    self.entries[entry.name] = entry
            kept = {name for entry in self.entries.values() for name in entry.files}
            for name in sorted(found.keys() - kept, key=lambda name: name != COUNTS):
                self._clear(name, edited=ours[name] not in (None, found[name]))
            self._write_record(list(self.entries.values()))
            self._journal.write_bytes(b"")
            self.place.running.touch()

    def _earlier(self) -> tuple[Record, list[ResultEntry]]:
        if not self.folder.record.exists():
            return Record(program=PROGRAM, files=[]), []
        path, fix = self.folder.record, "Choose another output folder."
        with reading(path, "the record of an earlier run", fix):
            record = Record.model_validate_json(path.read_bytes())
            entries = list(record.images)
            for text in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
                with suppress(ValueError):  # a kill can cut the last line short
                    entries.append(ResultEntry.model_validate_json(text))
            names = {*record.files, *record.checksums, *(n for e in entries for n in e.files)}
            root = self.folder.path.resolve()
            if any(root not in (root / name).resolve().parents for name in names):
                raise ValueError("it lists files outside its folder")
        return record, entries

    def _refuse_to_overwrite(
        self, planned: Iterable[str], ours: Collection[str], inputs: Iterable[Path]
    ) -> None:
        read = set(map(os.path.realpath, inputs))
        for name in (*planned, *ours):
            path = self.folder.path / name
            if os.path.lexists(path) and (name not in ours or os.path.realpath(path) in read):
                raise _in_the_way(path)

    def _take_rows_back(self, record: Record, keys: Collection[str]) -> None:
        with self.folder.objects.open("rb") as table:
            for entry, (start, end) in zip(record.images, pairwise(record.offsets), strict=True):
                if entry.key in keys:
                    table.seek(start)
                    with self.place.rows(entry.key).open("wb") as rows:
                        copy_rows(table, end - start, record.columns, rows, entry.columns)

    def _clear(self, name: str, edited: bool) -> None:
        path = self.folder.path / name
        if edited:
            places = (self.folder.path / "edited" / str(number) / name for number in count(1))
            aside = next(place for place in places if not place.exists())
            aside.parent.mkdir(parents=True, exist_ok=True)
            self.set_aside.append(path.rename(aside))
        else:
            # A folder goes in one step, or a kill would leave a part that looks edited.
            _remove(path.rename(self.place.draft()))
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.folder.path / parent).rmdir()

    def add(self, entry: ResultEntry, drafts: Mapping[str, Path], rows: Path) -> None:
        """Put an image's drafted files and rows in their places."""
        with writing(self.folder.path):
            rows.replace(self.place.rows(entry.key))
            with self._journal.open("ab") as journal:
                journal.write(entry.model_dump_json().encode() + b"\n")
            self._move(drafts)
        self.entries[entry.name] = entry
        self.place.tiles(entry.key).clear()

    def _move(self, drafts: Mapping[str, Path]) -> None:
        for name, draft in drafts.items():
            path = self.folder.path / name
            if os.path.lexists(path):
                raise _in_the_way(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(path)

    def finish(self, entries: Sequence[ResultEntry], drafts: Mapping[str, Path]) -> None:
        """Add the table of objects to the drafted ones, and put them all in place.

        `counts.csv` comes last: a folder without it is unfinished.
        """
        columns = tuple(dict.fromkeys([*FIRST_COLUMNS, *(c for e in entries for c in e.columns)]))
        drafts = {OBJECTS: self.place.draft(), **drafts}
        with replacing(drafts[OBJECTS]) as table:
            offsets = [table.write(line(columns))]
            for entry in entries:
                path = self.place.rows(entry.key)
                with path.open("rb") as rows:
                    copy_rows(rows, path.stat().st_size, entry.columns, table, columns)
                offsets.append(table.tell())
        checksums = {name: file_checksum(draft) for name, draft in drafts.items()}
        with writing(self.folder.path):
            self._write_record(entries, checksums, columns=columns, offsets=offsets)
            self._move(dict(sorted(drafts.items(), key=lambda item: item[0] == COUNTS)))
            self._journal.unlink()

    def _write_record(
        self,
        entries: Sequence[ResultEntry],
        checksums: Mapping[str, str] | None = None,
        **more: object,
    ) -> None:
        files = [*(checksums or ()), *self._extras, *(n for entry in entries for n in entry.files)]
        fields: dict = {"files": files, "checksums": checksums or {}, "images": entries, **more}
        record = {"program": PROGRAM, **self._about, **dict(Record(program=PROGRAM, **fields))}
        draft = self.place.draft()
        with replacing(draft) as file:
            file.write(to_json(record, indent=1))
        draft.replace(self.folder.record)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} is an input, or a file that no earlier run wrote, and it would be overwritten. "
        "Choose another output folder."
    )
