"""The default model: FLIM on the pretrained network, from markers to objects."""
