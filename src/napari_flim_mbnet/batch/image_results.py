"""From one image's measured tiles to its rows, label images and exports."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.assay import Assay
from napari_flim_mbnet.analysis.measurements import Columns
from napari_flim_mbnet.batch.measured_tiles import MeasuredTile
from napari_flim_mbnet.batch.mosaics import LabelMosaic, SaliencyMosaic
from napari_flim_mbnet.batch.report.figure import FIGURE_SIDE, write_figure
from napari_flim_mbnet.batch.report.snapshot import Outlined, choose_viewpoint, outlined_picture
from napari_flim_mbnet.batch.sources import Source
from napari_flim_mbnet.batch.workplace import Workplace
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.io import results
from napari_flim_mbnet.io.atomic import writing
from napari_flim_mbnet.io.results import PRODUCTS, ResultEntry, file_checksum, product_file
from napari_flim_mbnet.io.writers.geojson import write_geojson
from napari_flim_mbnet.io.writers.label_files import write_labels, write_picture, write_saliency
from napari_flim_mbnet.io.writers.rois import write_rois
from napari_flim_mbnet.io.writers.rows import columns_of, format_rows, line
from napari_flim_mbnet.pipeline.predictor import Window

_OUTLINES = {"rois": write_rois, "geojson": write_geojson}


class Drafted(NamedTuple):
    entry: ResultEntry
    drafts: dict[str, Path]
    rows: Path


class ImageResults:
    def __init__(
        self,
        source: Source,
        image: Image,
        assay: Assay,
        place: Workplace,
        products: Sequence[str],
        class_names: Sequence[str],
        child_class_names: Sequence[str],
    ) -> None:
        self._source, self._image, self._assay, self._place = source, image, assay, place
        self._class_names, self._child_class_names = class_names, child_class_names
        self._paths = {product: place.draft(PRODUCTS[product]) for product in products}
        self._labels, self._classes, self._children = (
            LabelMosaic(image, place.check) for _ in range(3)
        )
        self._saliency = SaliencyMosaic(image, place.check)
        self._sums: Columns = {}
        self._doubts = 0.0
        self._places = [np.empty((0, 2))]
        """That of one object in each tile."""

    def draft(
        self, tiles: Iterable[MeasuredTile], parts: Sequence[tuple[int, Window]], unlike: str
    ) -> Drafted:
        """`parts` are the tiles' time points and windows. Objects that were joined have none."""
        name, rows, tables = self._source.name, self._place.draft(), []
        with writing(rows), ExitStack() as files:
            numbered = self._numbered(tiles, iter(parts), files)
            if self._assay.rules.settings.track:
                numbered = iter([self._assay.tracked(_concatenated(list(numbered)))])
            file = files.enter_context(rows.open("wb"))
            for table in numbered:
                file.write(format_rows(name, table))
                tables += [table] if _OUTLINES.keys() & self._paths else []
        self._write_images(tables)
        self._write_pictures()
        self._source.check_unchanged()
        drafts = {product_file(product, name): path for product, path in self._paths.items()}
        counts, regions = map(_plain, self._assay.rules.tables(self._sums))
        entry = ResultEntry(
            name=name,
            key=self._source.key,
            files={file_name: file_checksum(path) for file_name, path in drafts.items()},
            counts=counts,
            regions=regions,
            doubt=self._doubts / len(parts),
            unlike=unlike,
            warnings=self._image.warnings,
            columns=columns_of(table),
            rows=file_checksum(rows),
        )
        return Drafted(entry, drafts, rows)

    def _numbered(
        self, tiles: Iterable[MeasuredTile], parts: Iterator[tuple[int, Window]], files: ExitStack
    ) -> Iterator[Columns]:
        """Each tile's objects, numbered on through the image. All else of the tile is kept."""
        offset = child_offset = 0
        child_rows = None
        for tile in tiles:
            self._place.check()
            self._labels.add(tile.runs["labels"], offset)
            self._classes.add(tile.runs["classes"])
            self._children.add(tile.runs["children"], child_offset)
            if tile.saliency:
                self._saliency.add(tile.saliency, *next(parts))
            if children := tile.children:
                if child_rows is None:
                    child_rows = files.enter_context(self._paths["children-table"].open("wb"))
                    child_rows.write(line(columns_of(children)))
                children["label"] += child_offset
                children["parent"] += offset
                child_rows.write(format_rows(self._source.name, children))
            self._sums = {name: self._sums.get(name, 0) + sums for name, sums in tile.sums.items()}
            self._doubts += tile.doubt
            self._places.append(np.column_stack([tile.objects["y"][:1], tile.objects["x"][:1]]))
            yield tile.objects | {"label": tile.objects["label"] + offset}
            offset += int(tile.numbered["labels"])
            child_offset += int(tile.numbered["children"])

    def _write_images(self, tables: list[Columns]) -> None:
        scale = self._image.pixel_size, self._image.z_step, self._image.grid_axes
        for product, path in self._paths.items():
            if product in ("labels", "ome-tiff", "ome-zarr"):
                write_labels(self._labels, path, *scale)
            elif product in ("classes", "children"):
                write_labels(
                    self._classes if product == "classes" else self._children, path, *scale
                )
            elif product == "saliency":
                write_saliency(self._saliency, path, *scale)
            elif product in _OUTLINES:
                _OUTLINES[product](self._labels.runs(), pd.DataFrame(_concatenated(tables)), path)

    def _write_pictures(self) -> None:
        image, paths = self._image, self._paths
        labels, near = Image(self._labels, image.grid_axes), np.concatenate(self._places)
        classes = self._classes if len(self._class_names) > 1 else None
        layers = [Outlined(self._labels, classes, self._class_names)]
        if "children" in paths:
            names = self._child_class_names
            named = len(names) == 1 and names[0] not in self._class_names
            layers.append(Outlined(self._children, None, names if named else ["children"]))
        if "previews" in paths:
            picture = outlined_picture(image, layers, choose_viewpoint(labels, near=near))
            write_picture(picture, paths["previews"], "JPEG")
        if "overlays" in paths:
            viewpoint = choose_viewpoint(labels, FIGURE_SIDE, near=near)
            formats = {"png": paths["overlays"], "svg": paths["overlays-svg"]}
            write_figure(image, layers, viewpoint, formats, self._assay.rules.region_shapes)


def _concatenated(tables: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _plain(table: Columns) -> results.Columns:
    """As JSON holds them, which has no NaN."""
    return {
        name: [value if value == value else None for value in values.tolist()]
        for name, values in table.items()
    }
