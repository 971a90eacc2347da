"""MBnet: a tiny trained network that segments and counts cells."""
