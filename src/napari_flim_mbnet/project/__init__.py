"""A user's images, annotations and models. Nothing here needs a window."""
