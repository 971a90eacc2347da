"""From predicted maps to separate objects."""
