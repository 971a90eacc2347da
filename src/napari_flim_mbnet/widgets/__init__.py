"""The napari panels. Only this package imports napari or Qt."""
