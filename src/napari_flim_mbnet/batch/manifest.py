"""Who may write in a run's folder, which of its files are ours, and which are still right.

A result is drafted in the workplace, noted in the journal, and only then moved into its place.
So wherever a run is killed, each result in the folder is whole and known to the next run.

The results of the run before stay in place until this run has one of its own. Those that no longer
hold then move to `earlier/`.
"""

import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import filelock
from pydantic_core import to_json

from napari_flim_mbnet.batch.earlier import EARLIER, EDITED, replaced_folders, unused_place
from napari_flim_mbnet.batch.workplace import Workplace
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.atomic import move, replacing, writing
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.results import (
    COUNTS,
    FAILURES,
    OBJECTS,
    PROGRAM,
    Record,
    ResultEntry,
    ResultFolder,
    file_checksum,
)
from napari_flim_mbnet.io.writers.rows import TableLayout, copy_rows

_WORKPLACE = ".flim-mbnet-unfinished"
_JOURNAL = "journal"


@contextmanager
def open_manifest(out: Path) -> Iterator["RunManifest"]:
    """Hold a folder for one run. The system lets go of it if the run is killed."""
    place = Workplace(out.absolute() / _WORKPLACE, secrets.token_hex(8))
    # A lock that is a mere file would outlive a killed run, and refuse all later ones.
    lock = filelock.FileLock(place.path / "lock", blocking=False, fallback_to_soft=False)
    with writing(out):
        place.path.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {out}. Wait for it, or choose another output folder."
        ) from None
    except (OSError, NotImplementedError):
        pass  # a share without locks; there, a second run stops the first by clearing its drafts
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
        self.earlier: Path | None = None
        """Where the results of the run before are, if this run has not replaced them all."""
        self._journal = place.path / _JOURNAL
        self._resuming = self._journal.exists()
        self._about: Mapping = {}
        self._keys: Collection[str] = ()
        self._extras: Sequence[str] = ()
        self._before: Record | None = None
        """The record of the run before, while all its results are still in place."""
        self._found: dict[str, str] = {}
        """The checksum that each of that run's files has now."""

    def begin(
        self,
        about: Mapping,
        keys: Collection[str],
        planned: Iterable[str],
        extras: Sequence[str],
        inputs: Iterable[Path],
        progress: Progress,
    ) -> None:
        """Take over the earlier results that have one of the `keys`. No result is touched yet.

        `about` says what makes this run. `planned` are the files that it may write, and `extras`
        those that its caller will.
        """
        self._about, self._keys, self._extras, out = about, keys, extras, self.folder.path
        self._before = record = self._read_record()
        written = record.written()
        self._refuse_to_overwrite([*planned, *extras], written, inputs)
        for done, name in enumerate(written):
            progress(done, len(written), "Checking earlier results")
            if (out / name).exists():
                with writing(out / name):
                    self._found[name] = file_checksum(out / name)

        with writing(out):
            shutil.rmtree(self.place.drafts, ignore_errors=True)
            for part in ("drafts", "rows", "tiles"):
                (self.place.path / part).mkdir(exist_ok=True)
            if record.offsets and self._found.get(OBJECTS) == written[OBJECTS]:
                self._take_rows_back(record)
            for entry in record.images:
                if entry.key in keys and self._is_whole(entry):
                    self.entries[entry.name] = entry
            self._journal.touch()
            self.place.running.touch()

    def add(self, entry: ResultEntry, drafts: Mapping[str, Path], rows: Path) -> None:
        """Put an image's drafted files and rows in their places."""
        with writing(self.folder.path):
            self._make_room()
            move(rows, self.place.rows(entry.key))
            with self._journal.open("ab") as journal:
                journal.write(entry.model_dump_json().encode() + b"\n")
            self._put_in_place(drafts)
        self.entries[entry.name] = entry
        self.place.tiles(entry.key).clear()

    def finish(
        self, entries: Sequence[ResultEntry], drafts: Mapping[str, Path], objects: TableLayout
    ) -> None:
        """Put the drafted tables in place.

        `counts.csv` comes last: a folder without it is unfinished.
        """
        if not entries and self._before and any("/" in name for name in self._found):
            with writing(self.folder.path):
                self._add_failures_only(self._before, drafts[FAILURES])
            return
        checksums = {name: file_checksum(draft) for name, draft in drafts.items()}
        record = self._record(entries, checksums, **objects._asdict())
        with writing(self.folder.path):
            self._make_room()
            self._write_record(record, self.folder.record)
            self._put_in_place(dict(sorted(drafts.items(), key=lambda item: item[0] == COUNTS)))
            self._remove_replaced(record)
            self._journal.unlink()

    def _read_record(self) -> Record:
        """That of the run before, with the images that its journal adds."""
        if not self.folder.record.exists():
            return Record(program=PROGRAM, files=[])
        path, fix = self.folder.record, "Choose another output folder."
        with reading(path, "the record of an earlier run", fix):
            record = Record.model_validate_json(path.read_bytes())
            for text in self._journal.read_bytes().splitlines() if self._resuming else ():
                with suppress(ValueError):  # a kill can cut the last line short
                    record.images.append(ResultEntry.model_validate_json(text))
            root = self.folder.path.resolve()
            if any(root not in (root / name).resolve().parents for name in record.written()):
                raise ValueError("it lists files outside its folder")
        return record

    def _refuse_to_overwrite(
        self, planned: Iterable[str], ours: Collection[str], inputs: Iterable[Path]
    ) -> None:
        read = set(map(os.path.realpath, inputs))
        for name in (*planned, *ours):
            path = self.folder.path / name
            if os.path.lexists(path) and (name not in ours or os.path.realpath(path) in read):
                raise _in_the_way(path)

    def _take_rows_back(self, record: Record) -> None:
        with self.folder.objects.open("rb") as table:
            for entry, (start, end) in zip(record.images, pairwise(record.offsets), strict=False):
                if entry.key in self._keys:
                    table.seek(start)
                    with self.place.rows(entry.key).open("wb") as rows:
                        copy_rows(table, end - start, record.columns, rows, entry.columns)

    def _is_whole(self, entry: ResultEntry) -> bool:
        rows = self.place.rows(entry.key)
        files = all(self._found.get(name) == checksum for name, checksum in entry.files.items())
        return files and rows.exists() and file_checksum(rows) == entry.rows

    def _make_room(self) -> None:
        """Once: move away all the files of the run before that this run has not taken over."""
        if self._before is None:
            return
        kept = {name for entry in self.entries.values() for name in entry.files}
        self._move_away(self._before, self._found.keys() - kept)
        self._write_record(self._record(list(self.entries.values())), self.folder.record)
        self._journal.write_bytes(b"")
        self._before = None
        for path in [*self.place.path.glob("rows/*"), *self.place.path.glob("tiles/*")]:
            if path.name not in self._keys:
                _remove(path)

    def _move_away(self, record: Record, names: Collection[str]) -> None:
        """All of them or, if one is open in another program, none."""
        out, written = self.folder.path, record.written()
        edited = {name for name in names if written[name] not in (None, self._found[name])}
        earlier = unused_place(out / EARLIER)
        with ExitStack() as undo:
            if len(edited) < len(names):
                draft = self.place.draft()
                self._write_record(record, draft / self.folder.record.name)
                self._move(draft, earlier, undo)
                self.earlier = earlier
            for name in sorted(names, key=lambda name: (name != COUNTS, name)):
                place = unused_place(out / EDITED, name) if name in edited else earlier / name
                self._move(out / name, place, undo)
                if name in edited:
                    self.set_aside.append(place)
            undo.pop_all()
        for name in names:
            self._remove_empty_parents(out / name)

    def _move(self, source: Path, target: Path, undo: ExitStack) -> None:
        undo.callback(self._remove_empty_parents, target)
        move(source, target)
        undo.callback(move, target, source)

    def _remove_empty_parents(self, path: Path) -> None:
        with suppress(OSError):
            for parent in path.relative_to(self.folder.path).parents[:-1]:
                (self.folder.path / parent).rmdir()

    def _remove_replaced(self, record: Record) -> None:
        for folder in replaced_folders(self.folder.path, record.images, record.files):
            # In one step, or a kill would leave a part that no later run could remove.
            with suppress(OSError):  # what is open in another program goes with the next run
                folder.rename(self.place.draft())
                self._remove_empty_parents(folder)
        if self.earlier and not self.earlier.exists():
            self.earlier = None

    def _add_failures_only(self, record: Record, failures: Path) -> None:
        """For a run that could count nothing. Its cause is usually a mistyped setting."""
        written = record.written()
        if FAILURES in self._found:
            if written[FAILURES] in (None, self._found[FAILURES]):
                move(self.folder.failures, self.place.draft())
            else:
                self._move_away(record, [FAILURES])
        record.checksums[FAILURES] = file_checksum(failures)
        record.files = list(dict.fromkeys([*record.files, FAILURES]))
        self._write_record(record, self.folder.record)
        self._put_in_place({FAILURES: failures})
        self.earlier = self.folder.path
        if not self._resuming:
            self._journal.unlink()

    def _put_in_place(self, drafts: Mapping[str, Path]) -> None:
        for name, draft in drafts.items():
            path = self.folder.path / name
            if os.path.lexists(path):
                raise _in_the_way(path)
            move(draft, path)

    def _record(
        self,
        entries: Sequence[ResultEntry],
        checksums: Mapping[str, str] | None = None,
        **more: object,
    ) -> Record:
        files = [*(checksums or ()), *self._extras, *(n for entry in entries for n in entry.files)]
        fields = {"files": files, "checksums": checksums or {}, "images": entries, **more}
        return Record.model_validate({"program": PROGRAM, **self._about, **fields})

    def _write_record(self, record: Record, path: Path) -> None:
        draft = self.place.draft()
        with replacing(draft) as file:
            # What made the run comes first, since people read it.
            fields = {"program": PROGRAM, **(record.model_extra or {}), **dict(record)}
            file.write(to_json(fields, indent=1))
        move(draft, path)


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
