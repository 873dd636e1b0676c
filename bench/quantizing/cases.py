"""A case is a folder with a model, inputs to calibrate on, others that are held back, and what peers make of them.

A file that is held back has a first axis of calls, and the first output of each call under `expected`.
"""

import json

import numpy as np


def write_case(folder, calibration, held, expected):
    judged = [{**feeds, "expected": outputs} for feeds, outputs in zip(held, expected, strict=True)]
    for name, files in {"calibration": calibration, "held": judged}.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for i, arrays in enumerate(files):
            np.savez(folder / name / f"{i:03}.npz", **arrays)


def write_peers(folder, peers):
    figures = {name: {"bytes": size, "error": error} for name, (size, error) in peers.items()}
    (folder / "peers.json").write_text(json.dumps(figures, indent=2))


def relative_error(exact, rounded):
    exact, rounded = (np.concatenate([np.ravel(each) for each in arrays]) for arrays in (exact, rounded))
    return float(np.linalg.norm(exact - rounded) / np.linalg.norm(exact))
