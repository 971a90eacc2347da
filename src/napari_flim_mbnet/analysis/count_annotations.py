"""What a user drew on one image that changes its count."""

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.counting import Region
from napari_flim_mbnet.core.stored import Stored


class CountAnnotations(Stored):
    corrections: Corrections = Corrections()
    regions: tuple[Region, ...] = ()
