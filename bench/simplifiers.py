"""Compares `unspool convert` with onnxsim and onnxslim as whole processes: nodes left, time and peak memory.

    pip install onnxsim onnxslim onnxruntime huggingface_hub && npm run build
    python bench/simplifiers.py [--runs N] [--minilm] MODEL.onnx...

Needs GNU time. Each figure is the least of the runs, and the tools take turns.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import onnx

PEERS = ["onnxsim", "onnxslim"]
CLI = Path(__file__).parent.parent / "dist/bin/unspool.js"


def command(tool, model, output):
    if tool == "unspool":
        return ["node", CLI, "convert", model, "-o", output]
    return [Path(sys.executable).with_name(tool), model, output]


def count_nodes(graph):
    inner = [attr.g for node in graph.node for attr in node.attribute if attr.HasField("g")]
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count_nodes, inner))


def measure(tool, model, folder):
    output, usage = folder / "out.onnx", folder / "usage"
    timed = ["/usr/bin/time", "-o", usage, "-f", "%e %U %S %M", *command(tool, model, output)]
    if subprocess.run(timed, capture_output=True).returncode != 0:
        return None
    wall, user, system, kilobytes = map(float, usage.read_text().split())
    return {"nodes": count_nodes(onnx.load(output).graph), "wall": wall, "cpu": user + system, "mb": kilobytes / 1024}


def compare(model, runs, folder):
    samples = {tool: [] for tool in ["unspool", *PEERS]}
    for _ in range(runs):
        for tool, taken in samples.items():
            taken.append(measure(tool, model, folder))
    return {
        tool: {key: min(sample[key] for sample in taken) for key in taken[0]} if all(taken) else None
        for tool, taken in samples.items()
    }


def row(name, results):
    def cell(key, digits):
        return " / ".join(f"{result[key]:.{digits}f}" if result else "fails" for result in results.values())

    def speedup(key):
        peers = [results[peer][key] for peer in PEERS if results[peer]]
        return f"{min(peers) / results['unspool'][key]:.1f}x" if peers and results["unspool"] else ""

    cells = [name, cell("nodes", 0), cell("wall", 2), speedup("wall"), cell("cpu", 2), speedup("cpu"), cell("mb", 0)]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--minilm", action="store_true", help="add Xenova/all-MiniLM-L6-v2 from Hugging Face")
    args = parser.parse_args()
    models = [(path.parent.name if path.stem == "model" else path.stem, path) for path in args.models]
    if args.minilm:
        from huggingface_hub import hf_hub_download

        models.append(("all-MiniLM-L6-v2", hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")))

    print("Each cell is unspool /", " / ".join(f"{peer} {version(peer)}" for peer in PEERS), end=".\n\n")
    print("| Model | Nodes | Seconds | Against the faster | CPU seconds | Against the faster | Peak MB |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models:
            print(row(name, compare(model, args.runs, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
