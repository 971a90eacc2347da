"""Find and count cells and parasite eggs from a few clicks.

The names below are the public API. Each is imported on first use, so that napari's discovery of
the plugin and `flim-mbnet --help` load neither torch nor numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
