"""Records the TFLite cases: all, or those named. Run it as `python record/tflite/main.py [CASE…]`."""

import sys

import control  # noqa: F401
import integer  # noqa: F401
import mediapipe_operators  # noqa: F401
import operators  # noqa: F401
import quantized  # noqa: F401
import recurrent  # noqa: F401
import stablehlo  # noqa: F401
from model import CASES

for name in sys.argv[1:] or CASES:
    print(name, flush=True)
    CASES[name]()
