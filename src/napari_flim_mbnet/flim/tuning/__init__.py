"""Learn from everything that the user did: markers, outlines, corrections and verdicts."""
