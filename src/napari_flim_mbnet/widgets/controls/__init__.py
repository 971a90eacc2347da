"""The controls that the panel's steps are made of."""
