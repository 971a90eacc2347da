"""One file for each step of the panel."""
