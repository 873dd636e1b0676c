"""Writes the formulas as each Python compiles them: python record/keras/python/bytecode.py PYTHON..."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ASK = """
import base64, json, marshal, sys
scope = {}
exec(compile(sys.stdin.read(), "formulas.py", "exec"), scope)
functions = dict(scope["READ"], **scope["REFUSED"])
codes = {name: base64.b64encode(marshal.dumps(f.__code__)).decode() for name, f in functions.items()}
print(json.dumps(["%d.%d" % sys.version_info[:2], codes], sort_keys=True))
"""

source = (HERE / "formulas.py").read_bytes()
versions = dict(json.loads(subprocess.check_output([python, "-c", ASK], input=source)) for python in sys.argv[1:])
target = HERE.parents[2] / "test/fixtures/python/bytecode.json.gz"
target.parent.mkdir(exist_ok=True)
target.write_bytes(gzip.compress(json.dumps(versions).encode(), mtime=0))
