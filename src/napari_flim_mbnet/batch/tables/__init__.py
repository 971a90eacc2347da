"""The tables that sum up a batch."""
