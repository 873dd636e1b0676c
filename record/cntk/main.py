"""Records test/fixtures/cntk, or only the cases named.

record/cntk/environment.sh .venv/cntk
.venv/cntk/python record/cntk/main.py [NAME ...]
"""

import importlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

for family in ["tensors", "images", "sequences", "recurrences"]:
    importlib.import_module(family)
recorder, cells, files = map(importlib.import_module, ["recorder", "cells", "files"])
OTHERS = {"same-cell": cells.record, "refused": files.record_refused}

for name in sys.argv[1:] or [*recorder.CASES, *OTHERS]:
    print(name, flush=True)
    if name in OTHERS:
        OTHERS[name]()
    else:
        recorder.record(name)
