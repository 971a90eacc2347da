"""The types that all other packages share: images, markers, segmentations and errors."""
