"""An MBnet's network as an ONNX graph."""

import logging
import warnings

import onnx
import torch

from napari_flim_mbnet.mbnet.model import MbnetModel


def export_onnx(model: MbnetModel) -> bytes:
    """The graph from `image` (N, C, h, w) to `logits` (N, 1 or 2, h, w), for any N, h and w.

    It holds the network alone. Its metadata says what must come before and after.
    """
    side = 4 * model.architecture.period
    example = torch.zeros(2, model.channels, side + 1, side + 3)
    free = {0: "batch", 2: "rows", 3: "columns"}
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    # The exporter reports on its own internals, which a user can do nothing about.
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                model.network,
                (example,),
                input_names=["image"],
                output_names=["logits"],
                dynamic_shapes=(free,),
                dynamo=True,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the exporting computer
    onnx.helper.set_model_props(
        graph,
        {
            "preprocessing": _preprocessing(model),
            "postprocessing": _postprocessing(model),
            "model": model.model_dump_json(exclude={"weights"}),
        },
    )
    return graph.SerializeToString()


def _preprocessing(model: MbnetModel) -> str:
    if model.exposure is None:
        side = model.settings.input_size
        steps = (
            f"resize the image to {side} x {side}, bilinearly with antialiasing, "
            "subtract its mean and divide by its standard deviation, both over all channels"
        )
    else:
        steps = (
            f"average the image over blocks of {model.factor} x {model.factor} pixels, and level "
            "it so that the background is 0 and typical structures are about +1"
        )
    return f"Not in the graph: {steps}. MbnetModel.network_input does this."


def _postprocessing(model: MbnetModel) -> str:
    if model.cuts is None:
        steps = "threshold it by Otsu's method, and label the 8-connected blobs"
    else:
        steps = (
            f"keep the logits above {model.cuts.level}, fill small holes, split along the valleys "
            "of the sigmoid of channel 1, and drop small and unsure objects (see model.cuts)"
        )
    return (
        f"Not in the graph: the sigmoid of channel 0 is the saliency; {steps}; "
        "then enlarge the labels to the image's size. MbnetModel.segment does this."
    )
