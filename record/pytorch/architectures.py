"""Holds unspool to PyTorch on published architectures, from a .pt2 and from a trace.

    python record/pytorch/architectures.py FOLDER [NAME…] [--save-only] [--peer]

The archives are kept in FOLDER, and only those that are missing are made. Each is converted by the built command and
run in onnxruntime, on other inputs than its example's. With --peer, each .pt2 is also given to torch.onnx.export, in a
process of its own, and the times and the numbers of nodes are compared.
"""

import argparse
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

COMMAND = ["node", str(Path(__file__).resolve().parents[2] / "dist" / "bin" / "unspool.js")]
PEER = "import sys, torch; torch.onnx.export(torch.export.load(sys.argv[1]), f=sys.argv[2], verbose=False)"
# That of torch.onnx.export, so that both may write the same operators.
PEER_OPSET = ["--opset", "20"]
ARCHIVES = ["model.pt2", "model.pt"]
# Of an output's largest magnitude.
TOLERANCE = 1e-3


def enliven(model, inputs):
    """Fresh weights hide faults: some are zeros, and a signal fades through batch norms that have seen no data."""
    import torch

    for parameter in model.parameters():
        parameter.add_(0.02 * torch.randn_like(parameter))
    norms = [module for module in model.modules() if isinstance(module, torch.nn.modules.batchnorm._BatchNorm)]
    model.eval()
    for norm in norms:
        norm.train().momentum = 1.0
    model(*inputs)
    for norm in norms:
        norm.eval().running_var.add_(0.1)


def save(make, folder):
    import torch

    torch.manual_seed(0)
    model, example = make()
    with torch.no_grad():
        enliven(model, example)
        inputs = [torch.randn_like(x) if x.is_floating_point() else x.flip(0) for x in example]
        outputs = model(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        folder.mkdir(parents=True, exist_ok=True)
        savers = [
            lambda path: torch.export.save(torch.export.export(model, example), path),
            lambda path: torch.jit.trace(model, example, check_trace=False).save(path),
        ]
        for archive, saver in zip(ARCHIVES, savers, strict=True):
            try:
                saver(str(folder / archive))
            except Exception as error:
                (folder / archive).unlink(missing_ok=True)
                reason = " ".join(str(error).split())[:120]
                print(f"{folder.name}: PyTorch cannot write {archive}: {reason}", flush=True)
    arrays = {f"{side}{i}": x.numpy() for side, all in (("in", inputs), ("out", outputs)) for i, x in enumerate(all)}
    np.savez(folder / "data.npz", **arrays)


def timed(command):
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip()[-300:])
    return time.perf_counter() - start


def count_nodes(path):
    def inside(graph):
        nested = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
        return sum(node.op_type != "Constant" for node in graph.node) + sum(map(inside, nested))

    return inside(onnx.load(path, load_external_data=False).graph)


def check(archive, peer):
    """Gives a line for the report, or raises."""
    written = archive.with_name(f"{archive.name}.onnx")
    seconds = timed([*COMMAND, "convert", str(archive), "-o", str(written), *(PEER_OPSET if peer else [])])
    data = np.load(archive.with_name("data.npz"))
    session = onnxruntime.InferenceSession(written)
    results = session.run(None, {port.name: data[f"in{i}"] for i, port in enumerate(session.get_inputs())})
    wanted = [data[name] for name in data if name.startswith("out")]
    errors = []
    for got, want in zip(results, wanted, strict=True):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            raise RuntimeError(f"{got.dtype}{got.shape} is not {want.dtype}{want.shape}")
        errors.append(np.abs(got - want).max() / np.abs(want).max())
    if not np.max(errors) <= TOLERANCE:
        raise RuntimeError(f"differs by {np.max(errors):.1e}")
    line = f"error {max(errors):.0e}, {count_nodes(written)} nodes in {seconds:.2f} s"
    if not peer or archive.suffix != ".pt2":
        return line
    theirs = archive.with_name("peer.onnx")
    try:
        slower = timed([sys.executable, "-c", PEER, str(archive), str(theirs)])
    except RuntimeError:
        return f"{line}; torch.onnx.export fails"
    return f"{line}; torch.onnx.export: {count_nodes(theirs)} nodes in {slower:.2f} s ({slower / seconds:.0f}x)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--save-only", action="store_true")
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    from zoo import ARCHITECTURES

    names = options.names or list(ARCHITECTURES)
    for name in names:
        if not (options.folder / name / "data.npz").exists():
            save(ARCHITECTURES[name], options.folder / name)
    if options.save_only:
        return
    failed = False
    for archive in ARCHIVES:
        paths = [path for name in names if (path := options.folder / name / archive).exists()]
        matched = 0
        for path in paths:
            try:
                print(f"ok   {path.parent.name} {archive}: {check(path, options.peer)}", flush=True)
                matched += 1
            except Exception as error:
                print(f"FAIL {path.parent.name} {archive}: {error}", flush=True)
        print(f"{archive}: {matched} of {len(paths)} match")
        failed |= matched < len(paths)
    sys.exit(failed)


if __name__ == "__main__":
    main()
