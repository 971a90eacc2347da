import pytest
from classifier.specimens import boxed

from napari_flim_mbnet import ClassifierSettings, train_classifier


@pytest.fixture(scope="session")
def model():
    """Knows eggs and spores. No box told it about debris."""
    settings = ClassifierSettings(steps=320, batch_size=24, memory=12)
    return train_classifier([boxed(seed) for seed in range(3)], settings)
