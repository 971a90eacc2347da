"""Prepare an image for a model: normalization, resampling, and the check for domain shift."""
