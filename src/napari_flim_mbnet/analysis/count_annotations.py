"""What a user drew on one image that changes its count."""

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.settings.regions import Region


class CountAnnotations(Stored):
    corrections: Corrections = Corrections()
    regions: tuple[Region, ...] = ()
    child_corrections: Corrections = Corrections()
    """Of the objects that lie inside the others."""
