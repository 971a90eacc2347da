"""One module for each image format.

Each has `read(path, scene) -> Contents`, and `scene_names(path)` with a name, possibly empty, for
each scene. None keeps a file open between calls.
"""
