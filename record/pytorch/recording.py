"""Saves modules in PyTorch's formats, small and with no path of this machine, and records what they compute."""

import io
import json
import re
import sys
import zipfile
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).resolve().parent.parent))
from case import FIXTURES as FIXTURES  # noqa: E402
from case import fresh_folder, write_case  # noqa: E402

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def uniform(*sizes, low=-2.0, high=2.0):
    """Multiples of 1/256, which compress well."""
    return (torch.empty(sizes).uniform_(low, high) * 256).round() / 256


def module(forward, **parts):
    """A module in evaluation mode. A tensor among its parts is a buffer."""
    made = type("Model", (torch.nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        if isinstance(part, torch.Tensor):
            made.register_buffer(name, part)
        else:
            setattr(made, name, part)
    return made.eval()


def feeds(*shapes):
    return [{"x": uniform(*shape)} for shape in shapes]


def without_traces(item):
    if isinstance(item, dict):
        return {key: {} if key == "metadata" else without_traces(value) for key, value in item.items()}
    return [without_traces(value) for value in item] if isinstance(item, list) else item


def members_of(save):
    """The members of the archive that `save` writes, without the records of where the code came from."""
    buffer = io.BytesIO()
    save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        names = [name for name in archive.namelist() if not name.endswith((".debug_pkl", "serialization_id"))]
        members = {name: archive.read(name) for name in names if not re.search("(sample|example)_inputs", name)}
    for name in [name for name in members if re.search("/models/|exported_program", name)]:
        members[name] = json.dumps(without_traces(json.loads(members[name]))).encode()
    return members


def write_archive(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def exported(module, inputs, decompose=False, **options):
    program = torch.export.export(module, tuple(inputs), **options)
    program = program.run_decompositions() if decompose else program
    return members_of(lambda file: torch.export.save(program, file))


def saved(script):
    return members_of(lambda file: torch.jit.save(script, file))


def traced(module, inputs):
    return saved(torch.jit.trace(module, tuple(inputs), check_trace=False, strict=False))


def scripted(module):
    return saved(torch.jit.script(module))


def array_of(value):
    if isinstance(value, float):
        return torch.tensor(value, dtype=torch.float64).numpy()
    tensor = torch.as_tensor(value).detach()
    return (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).clone().numpy()


def leaves_of(value, key=None):
    """Pairs of a name, or None, and a value."""
    if isinstance(value, dict):
        return [leaf for own, item in value.items() for leaf in leaves_of(item, f"{key}.{own}" if key else own)]
    if isinstance(value, (tuple, list)):
        return [leaf for i, item in enumerate(value) for leaf in leaves_of(item, key and f"{key}.{i}")]
    return [] if value is None else [(key, value)]


def record(name, archives, run, feeds, family="pytorch", **details):
    """`archives` has the members of each file, by its name. All of them must give what `run` gives for each feed."""
    folder = fresh_folder(family, name)
    for file, members in archives.items():
        write_archive(folder / file, members)
    sets = []
    for feed in feeds:
        given = {key: array_of(value) for key, value in feed.items()}
        with torch.no_grad():
            leaves = leaves_of(run(*(x.clone() if isinstance(x, torch.Tensor) else x for x in feed.values())))
        sets.append((given, {key or f"output_{i}": array_of(value) for i, (key, value) in enumerate(leaves)}))
    first, *others = archives
    write_case(folder, first, sets, f"PyTorch {torch.__version__}", others=others, **details)
