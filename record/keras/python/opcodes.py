"""Writes src/codec/python/opcode-table.ts: python record/keras/python/opcodes.py PYTHON... (each from 3.5 on)"""

import json
import subprocess
import sys
from pathlib import Path

ASK = """
import json, opcode, sys
caches = getattr(opcode, "_inline_cache_entries", {})
caches = dict(zip(opcode.opname, caches)) if isinstance(caches, list) else caches
codes = {name: [code, caches.get(name, 0)] for name, code in opcode.opmap.items() if 0 < code < 256}
print(json.dumps([sys.version_info[1], codes]))
"""

tables = dict(json.loads(subprocess.check_output([python, "-c", ASK])) for python in sys.argv[1:])
names = sorted({name for table in tables.values() for name in table if not name.startswith("INSTRUMENTED")})


def cell(code=None, caches=0):
    return "-" if code is None else f"{code}+{caches}" if caches else str(code)


rows = "\n".join(" ".join([name, *(cell(*table.get(name, [])) for table in tables.values())]) for name in names)
(Path(__file__).resolve().parents[3] / "src/codec/python/opcode-table.ts").write_text(f"""\
// Written by record/keras/python/opcodes.py.

/** The minor versions of Python 3 that the columns stand for. */
export const MINORS = {list(tables)};

/** Each instruction's opcode in each version, and after a `+` the number of cache entries that follow it. */
export const OPCODE_TABLE = `\\
{rows}`;
""")
