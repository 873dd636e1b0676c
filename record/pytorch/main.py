"""Records the PyTorch cases: python record/pytorch/main.py [CASE…]"""

import sys
import warnings
import zlib

import operators  # noqa: F401
import programs  # noqa: F401
import schemas  # noqa: F401
import torch
from recording import CASES

import scripts  # noqa: F401

warnings.simplefilter("ignore")
for name in sys.argv[1:] or sorted(CASES, key=lambda name: name == "schemas"):
    torch.manual_seed(zlib.crc32(name.encode()))
    CASES[name]()
