"""The one way from an image to its objects, for every kind of model."""
