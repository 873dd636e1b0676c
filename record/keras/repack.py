"""Writes test/fixtures/hdf5-models: a recorded Keras model as h5repack could leave it, with every checksum in use."""

import gzip
import io
from pathlib import Path

import h5py

FIXTURES = Path(__file__).resolve().parents[2] / "test" / "fixtures"
FOLDER = FIXTURES / "hdf5-models"
FOLDER.mkdir(exist_ok=True)
# More than eight links or attributes move from an object's header to a heap.
EXTRAS = 9


def copy(source, target, filters):
    target.attrs.update(source.attrs)
    for name, member in source.items():
        if isinstance(member, h5py.Group):
            copy(member, target.create_group(name), filters)
        else:
            chunks = tuple((size + 1) // 2 for size in member.shape)
            target.create_dataset(name, data=member[()], chunks=chunks, **filters)


for name, filters in {
    "fletcher": {"fletcher32": True},
    "deflated": {"compression": "gzip", "shuffle": True},
}.items():
    content = io.BytesIO()
    with (
        h5py.File(FIXTURES / "keras" / "k2.22_cudnn" / "model.h5") as source,
        h5py.File(content, "w", libver=("v108", "v108"), track_order=name == "deflated") as file,
    ):
        copy(source, file, filters)
        for i in range(EXTRAS):
            file.attrs[f"extra{i}"] = i
            file.create_group(f"extra{i}")
    (FOLDER / f"{name}.h5.gz").write_bytes(gzip.compress(content.getvalue(), mtime=0))
