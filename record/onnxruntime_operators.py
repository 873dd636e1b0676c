"""Records those of onnxruntime's own operators that its release for Node has no kernel for."""

import numpy as np
import onnx
import onnxruntime
from case import fresh_folder, write_case
from onnx import helper

RANDOM = np.random.default_rng(1)
SHAPES = {
    "q": (2, 3, 2, 4),
    "k": (2, 3, 2, 4),
    "v": (2, 3, 4, 2),
    "qkv": (6, 24),
    "decay": (2, 3, 4),
    "key_decay": (2, 3, 4, 4),
    "token_decay": (6, 4),
    "beta": (2, 3, 4),
    "token_beta": (6, 4),
    "state": (2, 4, 2, 4),
    "a_log": (4,),
    "bias": (4,),
    "key_bias": (16,),
}
DELTA_NETS = [
    ("q,k,v,,decay,beta,state", {}),
    ("q,k,v,,,,state", {"update_rule": "linear", "scale": 0.3}),
    ("q,k,v,,key_decay,,state", {"update_rule": "gated"}),
    ("q,k,v,,,beta", {"update_rule": "delta", "qk_l2_norm": 1}),
    ("q,k,v,,decay,beta,state,a_log,bias", {"gate_activation": "softplus", "beta_activation": "sigmoid"}),
    ("q,k,v,,key_decay,beta,state,a_log,key_bias", {"gate_activation": "kda", "gate_lower_bound": -2.0}),
    ("qkv,,,,token_decay,token_beta,state,a_log,bias", {"gate_activation": "qwen", "qk_l2_norm": 1}),
]


def record_delta_nets():
    nodes = [
        helper.make_node("GatedDeltaNet", names.split(","), [f"y{i}", f"state{i}"], domain="com.microsoft", **attrs)
        for i, (names, attrs) in enumerate(DELTA_NETS)
    ]
    outputs = [name for node in nodes for name in node.output]
    graph = helper.make_graph(
        nodes,
        "delta_nets",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in SHAPES.items()],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    feeds = {name: RANDOM.uniform(-1, 1, shape).astype(np.float32) for name, shape in SHAPES.items()}
    results = dict(zip(outputs, onnxruntime.InferenceSession(model).run(outputs, feeds), strict=True))
    folder = fresh_folder("onnxruntime", "gated_delta_net")
    (folder / "model.onnx").write_bytes(model)
    oracle = f"onnxruntime {onnxruntime.__version__}"
    write_case(folder, "model.onnx", [(feeds, results)], oracle, convert={"standardOps": True})


if __name__ == "__main__":
    record_delta_nets()
