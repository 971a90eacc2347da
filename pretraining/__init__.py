"""Makes the weights that ship in the package. `python -m pretraining --help` says how."""
