"""Writes a recorded case, as test/support/cases.ts reads it: the model, case.json and data.npz in one folder."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures"


def fresh_folder(family, name):
    folder = FIXTURES / family / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def write_case(folder, model, sets, oracle, options=None, **details):
    """`sets` holds pairs of dicts: inputs and outputs, by name. `options` are those of `load`.

    `details` may give rtol, atol, tolerances (those two for single outputs, by name), convert (the options of `toOnnx`)
    and expect ({"has": [...], "lacks": [...]}, of ONNX operators).
    """
    with zipfile.ZipFile(folder / "data.npz", "w") as archive:
        for index, sides in enumerate(sets):
            for side, arrays in zip(("in", "out"), sides):  # noqa: B905 - CNTK needs Python 3.6
                for name, array in arrays.items():
                    content = io.BytesIO()
                    np.save(content, np.asarray(array), allow_pickle=False)
                    # A ZipInfo has a fixed date, so recording again changes no byte.
                    entry = zipfile.ZipInfo(f"{index}/{side}/{name}.npy")
                    archive.writestr(entry, content.getvalue(), zipfile.ZIP_DEFLATED)
    spec = {"model": model, "oracle": oracle, "options": options or {}, **details}
    (folder / "case.json").write_text(json.dumps(spec) + "\n")


def storable(value):
    array = np.asarray(value)
    return np.char.decode(array.astype(bytes), "utf-8") if array.dtype.kind in "OS" else array
