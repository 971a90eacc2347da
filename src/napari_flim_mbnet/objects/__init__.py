"""From a saliency map to counted objects, for every kind of model."""
