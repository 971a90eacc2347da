import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scenes import cells

import napari_flim_mbnet as fm

SCENE = cells(3, count=70, side=9, pairs=True)


@pytest.fixture(scope="module", params=["flim", "mbnet"])
def case(request):
    if request.param == "flim":
        model, diameter = fm.learn([(cells().pixels, cells().markers())]), None
    else:
        model, diameter = fm.load_model("nuclei"), 20
    return model, diameter, fm.segment(model, SCENE.pixels, diameter)


@settings(max_examples=6, phases=[Phase.generate])
@given(side=st.integers(90, 370))
def test_tiled_equals_whole(case, side):
    model, diameter, whole = case
    tiled = fm.segment(model, SCENE.pixels, diameter, tile=side)
    pairs = np.unique([whole.labels.ravel(), tiled.labels.ravel()], axis=1)
    assert pairs.shape[1] - 1 == whole.count == tiled.count > 100
    np.testing.assert_allclose(whole.scores[pairs[0, 1:] - 1], tiled.scores[pairs[1, 1:] - 1], 1e-3)
