"""The operators, as one module for each file in formulas/. The output `7.2` is the third value of its line 7.

A module is saved as it is exported, in Core ATen, and as a trace, whose sizes are open. A file may say that it is
"# Not traced", "# Not in Core ATen" or "# Not in onnxruntime". A line may have statements before its values, with
semicolons.
"""

import ast
from pathlib import Path

import torch
import torchvision
import transformers.integrations.moe  # noqa: F401 - It defines an operator.
from recording import CASES, exported, leaves_of, record, traced, uniform

NAMES = {**vars(torch), "torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten, "vision": torchvision.ops}


def operands():
    return {
        "x": uniform(2, 3, 4),
        "y": uniform(2, 3, 4),
        "p": uniform(3, 4, low=0.1, high=0.9),
        "v": uniform(4),
        "s": torch.tensor(1.5, dtype=torch.float64),
        "i": torch.tensor([[-7, 5, 0, 9], [3, -4, 6, -1], [8, 2, -9, 2]]),
        "j": torch.tensor([2, -3, 4, 5], dtype=torch.int32),
        "k": torch.tensor([[2, 0, 1, 1], [0, 2, 2, 0]]),
        "u": torch.tensor([0, 3, 200, 255], dtype=torch.uint8),
        "m": torch.tensor([[1, 0, 0, 1], [0, 0, 0, 0], [1, 1, 0, 1]]).bool(),
        "odd": torch.tensor([torch.nan, torch.inf, -torch.inf, -0.0, 0.5, 1.5, -2.5, 1.0]),
        "im": uniform(1, 4, 5, 6),
        "vol": uniform(1, 2, 3, 4, 5),
        "w": uniform(4, 2, 3, 3, low=-0.5, high=0.5),
        "wave": uniform(2, 24),
    }


class Formulas(torch.nn.Module):
    def __init__(self, lines, names):
        super().__init__()
        self.lines = lines
        # The inputs take their names from the parameters of `forward`.
        forward = eval(f"lambda self, {', '.join(names)}: self.compute(locals())")
        self.__class__ = type("Formulas", (Formulas,), {"forward": forward})

    def compute(self, inputs):
        results = {}
        for number, line in self.lines:
            *statements, last = ast.parse(line).body
            scope = {**NAMES, **inputs}
            exec(compile(ast.Module(statements, []), "", "exec"), scope)
            values = eval(ast.unparse(last), scope)
            results.update({f"{number}.{i}": value for i, (_, value) in enumerate(leaves_of(values))})
        return results


def record_formulas(path):
    lines = [(n, line) for n, line in enumerate(path.read_text().splitlines(), 1) if not line.startswith("#")]
    used = {name for _, line in lines for name in compile(line, "", "exec").co_names}
    feed = {name: value for name, value in operands().items() if name in used}
    module = Formulas(lines, feed)
    archives = {"model.pt2": exported(module, feed.values())}
    if "# Not in Core ATen" not in path.read_text():
        archives["core.pt2"] = exported(module, feed.values(), decompose=True)
    if "# Not traced" not in path.read_text():
        archives["traced.pt"] = traced(module, feed.values())
    # A kernel's size is fixed in any real model.
    options = {"shapes": {"w": list(feed["w"].shape)}} if "w" in feed else {}
    # Only newer opsets can read an element's bits as another type.
    details = {"convert": {"opset": 26}} if "view(int32)" in path.read_text() else {}
    family = "pytorch-compiled" if "# Not in onnxruntime" in path.read_text() else "pytorch"
    record(path.stem, archives, module, [feed], family, options=options, **details)


for file in sorted(Path(__file__).with_name("formulas").glob("*.txt")):
    CASES[file.stem] = lambda path=file: record_formulas(path)
