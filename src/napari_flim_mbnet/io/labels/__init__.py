"""Markers, masks and boxes, read from the files that users have."""
