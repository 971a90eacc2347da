"""One module for each image format.

Each has `scenes(path) -> list[Scene]` and `read(path, scene) -> Contents`, where `scene` is a place
in that list. None keeps a file open between calls.
"""
