"""Quantises a network with NNCF, OpenVINO's own tool, as its manual advises.

    python -m tests.networks.for_openvino NETWORK MODEL.xml

OpenVINO is slow on the ranges that ONNX Runtime's transformers find as they run. NNCF calibrates
all ranges, and quantises attention too.
"""

import importlib
import sys
from pathlib import Path

from tests.networks import cache

TRANSFORMERS = {"minilm"}


def main() -> None:
    name, path = sys.argv[1:]
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # so nothing is reported
    nncf, openvino = map(importlib.import_module, ("nncf", "openvino"))
    network = cache.load(name)
    model = nncf.quantize(
        openvino.Core().read_model(network.onnx),
        nncf.Dataset([network.onnx_inputs]),
        subset_size=1,
        model_type=nncf.ModelType.TRANSFORMER if name in TRANSFORMERS else None,
    )
    openvino.save_model(model, Path(path), compress_to_fp16=False)


if __name__ == "__main__":
    main()
