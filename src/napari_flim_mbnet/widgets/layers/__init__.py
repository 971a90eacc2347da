"""The napari layers that show a project."""
