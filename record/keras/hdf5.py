"""Writes test/fixtures/hdf5: the same contents in HDF5's oldest layout and in its newest, gzipped."""

import gzip
import io
from pathlib import Path

import h5py
import numpy as np

FOLDER = Path(__file__).resolve().parents[2] / "test" / "fixtures" / "hdf5"
FOLDER.mkdir(exist_ok=True)

for name in ("earliest", "latest"):
    content = io.BytesIO()
    with h5py.File(content, "w", libver=name) as file:
        file.attrs["text"] = "naïve " * 20000
        file.attrs["fixed"] = np.array([b"a", b"bcd"] * 1000)
        file.attrs["variable"] = ["x", "", "yz"]
        for i in range(20):
            file.attrs[f"n{i}"] = i
        for dtype in ("float16", "float64", "int8", "uint16", "int64", "bool"):
            file[f"types/{dtype}"] = np.arange(6).reshape(2, 3).astype(dtype)
        file["scalar"] = np.float32(2.5)
        for i in range(300):
            file[f"many/{i}"] = np.int32([i])
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
        grid = np.arange(105, dtype="f").reshape(3, 5, 7)
        file.create_dataset("chunked", data=grid, chunks=(2, 2, 3), compression="gzip", shuffle=True, fletcher32=True)
        file.create_dataset("single", data=grid, chunks=grid.shape, compression="gzip")
        file.create_dataset("roomy", data=grid, chunks=(2, 2, 3), maxshape=(4, 9, 12))
        file.create_dataset("paged", data=np.arange(1100, dtype="f"), chunks=(1,))
        file.create_dataset("growing", data=grid, chunks=(2, 2, 3), maxshape=(5, None, 9), compression="gzip")
        file.create_dataset("long", data=np.arange(300, dtype="f"), chunks=(1,), maxshape=(None,))
        file.create_dataset("boundless", data=grid, chunks=(2, 2, 3), maxshape=(None, None, 7), fletcher32=True)
        file.create_dataset("wide", data=grid, chunks=(2, 2, 3), maxshape=(None, None, None))
        early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        file.create_dataset("early", data=grid, chunks=(2, 2, 3), maxshape=(4, 9, 12), dcpl=early)
    (FOLDER / f"{name}.h5.gz").write_bytes(gzip.compress(content.getvalue(), mtime=0))
