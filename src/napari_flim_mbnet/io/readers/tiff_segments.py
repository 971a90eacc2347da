"""Unpacking one strip or tile of a TIFF, and refusing one that is damaged.

Recent versions of tifffile fill up a segment that is too short, and JPEG decoders always do. The
objects in the filled part would be missing from the count.
"""

from math import prod
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PREDICTOR

BYTE_CODECS = (
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.PACKBITS,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
)
"""Those that pack bytes, and know nothing of pixels."""
_TAKE_ZEROS_FOR_DATA = (COMPRESSION.LZW, COMPRESSION.PACKBITS)
_MOST_ZEROS = 128  # that their whole streams can end in
_JPEG_END = b"\xff\xd9"


class SegmentDecoder:
    """For the segments of all pages that are stored like one key page."""

    def __init__(self, page: Any) -> None:
        self._decode, self._jpegheader = page.decode, page.jpegheader
        self._compression, self._predictor = page.compression, page.predictor
        self._bits, self._fill = page.bitspersample, page.nodata
        self._measurable = (
            page.compression in BYTE_CODECS and page.fillorder == 1 and isinstance(self._bits, int)
        )

    def __call__(self, stored: bytes, index: int, jpegtables: bytes | None) -> np.ndarray:
        """The (depth, height, width, samples) pixels."""
        is_whole_jpeg = self._compression == COMPRESSION.JPEG and not self._jpegheader
        if is_whole_jpeg and stored.rfind(_JPEG_END) < 0:
            raise ValueError("a strip or tile of it is cut short")
        segment = self._decode(stored, index, jpegtables=jpegtables, jpegheader=self._jpegheader)[0]
        if self._measurable and self._is_short(stored, segment):
            raise ValueError("a strip or tile of it is cut short, or was overwritten with zeros")
        return segment

    def _is_short(self, stored: bytes, segment: np.ndarray) -> bool:
        written = stored
        if self._compression in _TAKE_ZEROS_FOR_DATA:
            written = stored[: len(stored.rstrip(b"\0")) + _MOST_ZEROS]
        if len(written) == len(stored) and not self._may_be_filled(segment):
            return False  # as for most segments, which spares unpacking them twice
        row_bytes = -(-prod(segment.shape[2:]) * self._bits // 8)
        unpacked = tifffile.TIFF.DECOMPRESSORS[self._compression](written)
        return len(unpacked) < prod(segment.shape[:2]) * row_bytes

    def _may_be_filled(self, segment: np.ndarray) -> bool:
        """Whether it ends in the fill value, or, where differences are stored, in a repeat."""
        last_row = segment[-1, -1, :, -1]
        if self._predictor == PREDICTOR.NONE:
            return bool(last_row[-1] == self._fill)
        if self._predictor == PREDICTOR.HORIZONTAL and not self._fill:
            return bool(last_row[-1] == last_row[-2:][0])
        return True
