"""Each generation of the two files. MXNet writes only the newest and reads them all, so it is still the oracle."""

import struct
import zipfile

import mxnet as mx
import numpy as np
from recording import case

S = mx.sym
OLD_NAMES = {
    "elemwise_add": "_Plus",
    "elemwise_sub": "_Minus",
    "elemwise_mul": "_Mul",
    "elemwise_div": "_Div",
    "_plus_scalar": "_PlusScalar",
    "_mul_scalar": "_MulScalar",
    "_rminus_scalar": "_RMinusScalar",
    "_maximum": "_Maximum",
    "add_n": "ElementWiseSum",
    "SoftmaxOutput": "Softmax",
}


def old_params(header):
    """`header` gives the bytes that precede an array's device."""

    def write(path, params):
        with open(path, "wb") as file:
            file.write(struct.pack("<QQQ", 0x112, 0, len(params)))
            for array in params.values():
                file.write(header(array.shape) + struct.pack("<iii", 1, 0, 0) + array.asnumpy().tobytes())
            file.write(struct.pack("<Q", len(params)))
            for name in params:
                file.write(struct.pack("<Q", len(name)) + name.encode())

    return write


def network(r):
    x = r.input("data", "N,2,H,W", implied=True)
    y = S.BatchNorm(S.Convolution(x, kernel=(3, 3), num_filter=3, no_bias=False, stride=(2, 2)), name="norm")
    y = S.add_n(y * y, S.maximum(1 - y, y * 2), (y + y) / (S.abs(y) + 1) - y)
    y = S.FullyConnected(S.Pooling(y, kernel=(1, 1), global_pool=True, pool_type="avg"), num_hidden=4)
    return [S.SoftmaxOutput(y, name="softmax"), S.argmax(y, axis=-1)]


@case
def version_0_8(r):
    """No version, `param`, old names, two numbers for an edge, and no statistics among a BatchNorm's inputs."""

    def edit(graph):
        kept = [i for i, node in enumerate(graph["nodes"]) if "_moving_" not in node["name"]]

        def edges(given):
            return [[kept.index(node), index] for node, index, _ in given if node in kept]

        nodes = [
            {
                "op": OLD_NAMES.get(node["op"], node["op"]),
                "param": {k: v.replace(" ", "") for k, v in node.get("attrs", {}).items() if node["op"] != "null"},
                "name": node["name"],
                "inputs": edges(node["inputs"]),
                "backward_source_id": -1,
                "attr": {"ctx_group": "stage1", "lr_mult": "0.5"},
            }
            for node in map(graph["nodes"].__getitem__, kept)
        ]
        heads = edges(graph["heads"])
        graph.clear()
        graph.update(nodes=nodes, arg_nodes=[i for i, node in enumerate(nodes) if node["op"] == "null"], heads=heads)

    r.save(
        network(r),
        edit=edit,
        write_params=old_params(lambda shape: struct.pack(f"<{len(shape) + 1}I", len(shape), *shape)),
    )


@case
def version_0_11(r):
    """`attr`, and the spellings of Python 2 and of the other languages."""
    spellings = {"(3, 3)": "(3L, 3L)", "(2, 2)": "[2,2]", "True": "true", "False": "0"}

    def edit(graph):
        graph["attrs"] = {"mxnet_version": ["int", 1100]}
        for node in graph["nodes"]:
            node["attr"] = {key: spellings.get(text, text) for key, text in node.pop("attrs", {}).items()}

    def header(shape):
        return struct.pack(f"<II{len(shape)}q", 0xF993FAC8, len(shape), *shape)

    r.save(network(r), edit=edit, write_params=old_params(header))


@case
def numpy_shapes(r):
    """Scalars exist, in the graph and among the parameters."""
    with mx.np_shape(True):
        x, factor = r.input("x", "N,3"), r.weight("factor", ())
        r.save([S.broadcast_mul(x, factor), factor * 2, S.sum(x), S.mean(x, axis=1), S.argmax(S.sum(x, axis=0), 0)])


@case
def npz_parameters(r):
    """As MXNet 2 saves them. MXNet 1 runs the same arrays from a file of its own."""
    r.save(network(r))
    path = r.folder / "model-0000.params"
    arrays = {name: array.asnumpy() for name, array in mx.nd.load(str(path)).items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                np.save(entry, array)


@case
def sparse_parameters(r):
    ids, x = r.integers("ids", "N,4", 0, 5), r.input("x", "3,N")
    for name, stype in (("table", "row_sparse"), ("matrix", "csr")):
        dense = r.uniform((6, 3)) * (r.uniform((6, 3)) > -0.4) * [[1], [0], [1], [1], [0], [1]]
        r.weights[name] = mx.nd.array(dense).tostype(stype)
    table, matrix = S.var("table", stype="row_sparse"), S.var("matrix", stype="csr")
    r.save([S.contrib.SparseEmbedding(ids, table, input_dim=6, output_dim=3), S.dot(matrix, x)])
