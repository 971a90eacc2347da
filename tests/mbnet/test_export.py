import numpy as np
import onnxruntime
import pytest
import torch
from mbnet.disks import disks

import napari_flim_mbnet as fm
from napari_flim_mbnet.mbnet.export import export_onnx


@pytest.mark.parametrize("name", ["mbnet_model", "paper_mbnet"])
def test_onnx_runtime_gives_the_same_output_at_any_size(name, request):
    model = request.getfixturevalue(name)
    graph = export_onnx(model)
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    image = model.network_input(disks(100).planes)[None]
    for batch in (image, np.repeat(image[..., :48, :21], 3, axis=0), image[..., :3, :1].copy()):
        expected = model.network(torch.from_numpy(batch)).numpy()
        np.testing.assert_allclose(
            session.run(["logits"], {"image": batch})[0], expected, atol=1e-3
        )
    notes = session.get_modelmeta().custom_metadata_map
    assert ("Otsu" in notes["postprocessing"]) == (name == "paper_mbnet")
    assert b"network.py" not in graph


def test_an_export_never_replaces_a_model(tmp_path):
    fm.save_model(model := fm.load_model("nuclei"), tmp_path / "a.model")
    with pytest.raises(fm.InputError, match="no ONNX file"):
        fm.export(model, tmp_path / "a.model")
    assert fm.load_model(tmp_path / "a.model").kind == "mbnet"
