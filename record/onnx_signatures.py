"""Writes src/codec/onnx/signature-table.ts from ONNX's schemas and onnxruntime's list of CPU kernels."""

import re
from collections import defaultdict
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

TARGET = Path(__file__).resolve().parent.parent / "src/codec/onnx/signature-table.ts"
OLDEST_WRITTEN = 8
WIDTH = 120
RENAMED = {"float": "float32", "double": "float64"}
GROUPS = {
    "floats": "float16 float32 float64",
    "ints": "int8 int16 int32 int64",
    "uints": "uint8 uint16 uint32 uint64",
    "numbers": "floats ints uints",
    "plain": "numbers bool string",
    "float8s": "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz",
    "int4s": "int4 uint4",
    "int2s": "int2 uint2",
}
# onnxruntime casts float16 by itself where it has a float32 kernel.
CHECKED = set("bool bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64".split())
# A rewrite may put one of these operators for another, and onnxruntime has only some of them for each narrow type.
MOVES = {"Flatten", "Identity", "Pad", "Reshape", "Shape", "Size", "Squeeze", "Transpose", "Unsqueeze"}
NARROW = {"float8e8m0", *" ".join(GROUPS[name] for name in ("float8s", "int4s", "int2s")).split()}


def types_in(spellings):
    """Element types, and 'list' or 'optional' where those are allowed too."""
    found = set()
    for spelling in spellings:
        *containers, element = re.findall(r"\w+", spelling)
        if not element.startswith(("complex", "float6")):
            found.add({"seq": "list", "optional": "optional"}.get(containers[0], RENAMED.get(element, element)))
    return found


def abbreviate(types):
    for name, members in GROUPS.items():
        if types >= set(members.split()):
            types = types - set(members.split()) | {name}
    return ",".join(sorted(types))


def describe(schema, kernels):
    def ports(formals):
        names = (RENAMED.get(name, name) for name in (re.findall(r"\w+", formal.type_str)[-1] for formal in formals))
        marks = (("", "?", "*")[formal.option.value] for formal in formals)
        return " ".join(name + mark for name, mark in zip(names, marks, strict=True))

    running = [kernel for kernel in kernels if kernel.version_range[0] <= schema.since_version]
    running = [kernel for kernel in running if schema.since_version <= kernel.version_range[1]]
    checked = CHECKED | NARROW if schema.name in MOVES else CHECKED
    constraints = []
    for constraint in schema.type_constraints:
        name, allowed = constraint.type_param_str, types_in(constraint.allowed_type_strs)
        run = types_in(spelling for kernel in running for spelling in kernel.type_constraints.get(name, []))
        lacking = (allowed & checked) - run if run else set()
        constraints.append(f"{name}={abbreviate(allowed)}" + (f"/{abbreviate(lacking)}" if lacking else ""))
    attributes = " ".join(name + "!" * attribute.required for name, attribute in sorted(schema.attributes.items()))
    return f"{ports(schema.inputs)}|{ports(schema.outputs)}|{attributes}|{' '.join(constraints)}"


def rows():
    versions, kernels = defaultdict(list), defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "":
            versions[schema.name].append(schema)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and kernel.domain == "":
            kernels[kernel.op_name].append(kernel)
    for name in sorted(versions):
        schemas = sorted(versions[name], key=lambda schema: schema.since_version)
        previous = [None] * 4
        for schema, successor in zip(schemas, [*schemas[1:], None], strict=False):
            if successor and successor.since_version <= OLDEST_WRITTEN:
                continue
            if schema.deprecated:
                yield f"{name} {schema.since_version}"
                continue
            columns = describe(schema, kernels[name]).split("|")
            if columns != previous:
                shown = ('"' if now == before and now else now for now, before in zip(columns, previous, strict=False))
                yield "|".join([f"{name} {schema.since_version}", *shown])
            previous = columns


def lines():
    """An operator's rows share a line, as far as they fit."""
    line = ""
    for row in rows():
        if line and (row.split()[0] != line.split()[0] or len(f"{line}; {row}") > WIDTH):
            yield line
            line = ""
        line = f"{line}; {row}" if line else row
    yield line


groups = "".join(f"  {name}: '{members}',\n" for name, members in GROUPS.items())
TARGET.write_text(f"""\
// Written by record/onnx_signatures.py from onnx {onnx.__version__} and onnxruntime {onnxruntime.__version__}. \
signatures.ts explains the columns.

export const TYPE_GROUPS: Readonly<Record<string, string>> = {{
{groups}}};

export const SIGNATURE_TABLE = `{chr(10).join(["", *lines(), ""])}`;
""")
