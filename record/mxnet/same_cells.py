"""Records the cells of record/same_cell.py as MXNet's fused operator."""

import os
import sys
from pathlib import Path

os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"
sys.path.append(str(Path(__file__).resolve().parent.parent))

import mxnet as mx
import numpy as np
import same_cell
from recording import ORACLE, execute

for kind, order in (("lstm", "ifco"), ("gru", "rzn")):
    W, R, bias = same_cell.weights(kind, order)
    inner = np.zeros_like(bias)
    if kind == "gru":
        inner[-same_cell.HIDDEN :] = same_cell.inner_bias()
    packed = mx.nd.array(np.concatenate([W.T.ravel(), R.T.ravel(), bias, inner]))
    states = [mx.sym.zeros((1, 0, same_cell.HIDDEN), name=name) for name in ("h", "c")[: 1 + (kind == "lstm")]]
    operands = mx.sym.var("x"), mx.sym.var("parameters"), *states
    symbol = mx.sym.RNN(*operands, state_size=same_cell.HIDDEN, num_layers=1, mode=kind, name=kind)

    folder = same_cell.folder_for("mxnet", kind)
    mx.model.save_checkpoint(str(folder / "model"), 0, symbol, {"parameters": packed}, {})
    outputs = [execute(symbol, {"parameters": packed}, {"x": x})[f"{kind}_output"] for x in same_cell.inputs()]
    same_cell.write(folder, kind, "model-symbol.json", ORACLE, ("x", f"{kind}_output"), outputs)
