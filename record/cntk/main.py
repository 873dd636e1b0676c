"""Records test/fixtures/cntk, or only the cases named.

record/cntk/environment.sh /opt/cntk
/opt/cntk/python record/cntk/main.py [NAME ...]
"""

import importlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

for family in ["tensors", "images", "sequences", "recurrences", "files"]:
    importlib.import_module(family)
recorder, cells = importlib.import_module("recorder"), importlib.import_module("cells")

for name in sys.argv[1:] or [*recorder.CASES, "same-cell"]:
    print(name, flush=True)
    if name == "same-cell":
        cells.record()
    else:
        recorder.record(name)
