"""Records TensorFlow's operators into test/fixtures/tensorflow-operators, as one graph for each family.

    python record/tensorflow/operators.py [FAMILY…]

A family is a file in record/tensorflow/families, whose generators yield the tensors to compare.
"""

import gzip
import importlib
import inspect
import os
import sys
from pathlib import Path

# The plain kernels are the definition.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
sys.path.append(str(Path(__file__).resolve().parent.parent))

import sketch
import tensorflow as tf
from case import fresh_folder, storable, write_case

FAMILIES = sorted(path.stem for path in Path(__file__).with_name("families").glob("*.py"))
DETAILS = {"text": {"convert": {"opset": 20}}, "hashes": {"beyondOnnx": True}}


def real_parts(tensor):
    return [tf.math.real(tensor), tf.math.imag(tensor)] if tensor.dtype.is_complex else [tensor]


def run(graph, outputs):
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        session.run(graph.get_collection("initializers"))
        for index in range(2):
            feeds = {placeholder.name: arrays[index] for placeholder, arrays in graph.get_collection("feeds")}
            results = session.run({name: name for name in outputs}, feeds)
            yield feeds, {name: storable(value) for name, value in results.items()}


def exported(graph, outputs):
    definition = graph.as_graph_def()
    stand_ins = {node.name: node for node in graph.get_collection("stand_ins")}
    for node in definition.node:
        if node.name in stand_ins:
            node.CopyFrom(stand_ins[node.name])
    kept = [name.split(":")[0] for name in outputs] + [node.name for node in graph.get_collection("initializers")]
    return tf.compat.v1.graph_util.extract_sub_graph(definition, kept)


def strip_defaults(graph, definition):
    for node in definition.node:
        for attr in graph.get_operation_by_name(node.name).op_def.attr:
            if attr.name in node.attr and attr.HasField("default_value") and node.attr[attr.name] == attr.default_value:
                del node.attr[attr.name]


def outputs_of(family):
    for _, build in inspect.getmembers(importlib.import_module(f"families.{family}"), inspect.isgeneratorfunction):
        sketch.random.seed(1)
        yield from (part.name for tensor in tf.nest.flatten(list(build())) for part in real_parts(tensor))


def record(name):
    with tf.Graph().as_default() as graph:
        outputs = list(outputs_of(name))
    sets = list(run(graph, outputs))
    definition = exported(graph, outputs)
    folder = fresh_folder("tensorflow-operators", name)
    (folder / "model.pb").write_bytes(definition.SerializeToString(deterministic=True))
    strip_defaults(graph, definition)
    (folder / "stripped.pb.gz").write_bytes(gzip.compress(definition.SerializeToString(deterministic=True), mtime=0))
    details = {"operators": sorted({node.op for node in definition.node}), **DETAILS.get(name, {})}
    write_case(folder, "model.pb", sets, f"tensorflow {tf.__version__}", {"outputs": outputs}, **details)
    print(f"{name}: {len(outputs)} outputs")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(FAMILIES):
        sys.exit(f"{', '.join(sorted(unknown))}: the families are {', '.join(FAMILIES)}")
    for family in sys.argv[1:] or FAMILIES:
        record(family)
