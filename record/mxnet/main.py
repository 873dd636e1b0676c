"""Records test/fixtures/mxnet, or the cases named: python record/mxnet/main.py [NAME...]

Run it in the environment that environment.sh makes.
"""

import importlib
import os
import sys
from pathlib import Path

# MXNet's own kernels define its operators. With oneDNN's fusions on, it can disagree with them.
os.environ["MXNET_MKLDNN_ENABLED"] = "0"
os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"
os.environ["MXNET_USE_MKLDNN_RNN"] = "0"
os.environ["MXNET_STORAGE_FALLBACK_LOG_VERBOSE"] = "0"
sys.path.append(str(Path(__file__).resolve().parent.parent))

import mxnet as mx  # noqa: E402
from recording import CASES, Recording  # noqa: E402

for family in ("arrays", "layers", "sequences", "formats", "contrib"):
    importlib.import_module(family)

for name in sys.argv[1:] or CASES:
    print(name, flush=True)
    # Automatic names count from zero again, so that a case does not depend on those before it.
    with mx.name.NameManager():
        CASES[name](Recording(name))
