"""The trained models that ship in the package, each with a card on its data, limits and terms."""

from pathlib import Path

READY_MODELS = {name: Path(__file__).with_name(f"{name}.model") for name in ("nuclei", "blood")}
"""Each name's model file."""

CARDS = {name: path.with_suffix(".md") for name, path in READY_MODELS.items()}
"""Each name's card, in Markdown."""
