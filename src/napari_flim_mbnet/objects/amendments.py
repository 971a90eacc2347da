"""What a user drew on one image that changes its count."""

from napari_flim_mbnet.objects.corrections import Corrections
from napari_flim_mbnet.objects.counting import Region
from napari_flim_mbnet.stored import Stored


class Amendments(Stored):
    corrections: Corrections = Corrections()
    regions: tuple[Region, ...] = ()
