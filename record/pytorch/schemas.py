"""PyTorch's own schemas of the operators that the recorded archives call. Record it after them."""

import re
import zipfile

import torch
from recording import FIXTURES, case


@case
def schemas():
    names = set()
    for path in FIXTURES.glob("pytorch*/*/*.pt*"):
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                if member.endswith((".py", ".json")):
                    names.update(re.findall(r"torch\.(?:ops\.aten\.)?(\w+)[.(]", archive.read(member).decode()))
    found = [schema for name in names for schema in torch._C._jit_get_schemas_for_operator(f"aten::{name}")]
    # The others are TorchScript's own, on Python's values.
    native = set(torch._C._dispatch_get_all_op_names())
    lines = [
        re.sub(r"\([a-z]\b[^)]*\)", "", str(schema).rpartition(") -> ")[0].removeprefix("aten::")) + ")"
        for schema in found
        if f"{schema.name}.{schema.overload_name}".rstrip(".") in native and not any(a.is_out for a in schema.arguments)
    ]
    text = "".join(f"{line}\n" for line in sorted(lines) if "Dimname" not in line)
    (FIXTURES / "pytorch-schemas.txt").write_text(text)
