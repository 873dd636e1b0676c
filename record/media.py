"""Records test/fixtures/media.npz: small sound and picture files with what SciPy and Pillow read from them, and what
PyTorch's transforms make of a signal. It needs NumPy, SciPy, Pillow and PyTorch."""

import io
import struct
from pathlib import Path

import numpy as np
import scipy.io.wavfile
import torch
from PIL import Image, ImageOps

random = np.random.default_rng(0)
arrays = {}


def keep(name, data, wanted):
    arrays[f"file/{name}"] = np.frombuffer(data, np.uint8)
    arrays[f"wanted/{name}"] = np.asarray(wanted, np.float32)


def keep_sound(name, data):
    _, samples = scipy.io.wavfile.read(io.BytesIO(data))
    scale = 1 if samples.dtype.kind == "f" else 2 ** (8 * samples.itemsize - 1)
    keep(f"{name}.wav", data, (samples.astype(float) - 128 * (samples.dtype == np.uint8)) / scale)


def riff(encoding, bits, payload, order="<", extensible=False):
    """The kinds that SciPy reads and does not write."""
    width = 2 * bits // 8
    header = struct.pack(f"{order}HHIIHH", 0xFFFE if extensible else encoding, 2, 8000, 8000 * width, width, bits)
    if extensible:
        header += struct.pack("<HHII", 22, bits, 3, encoding) + bytes.fromhex("00001000800000aa00389b71")
    chunks = [(b"fmt ", header), (b"LIST", b"INFOISFT\0\0\0\0"), (b"data", payload)]
    body = b"WAVE" + b"".join(name + struct.pack(f"{order}I", len(data)) + data for name, data in chunks)
    return (b"RIFF" if order == "<" else b"RIFX") + struct.pack(f"{order}I", len(body)) + body


for dtype in ["uint8", "int16", "int32", "float32", "float64"]:
    is_float = dtype.startswith("float")
    limits = None if is_float else np.iinfo(dtype)
    values = random.uniform(-1, 1, (5, 2)) if is_float else random.integers(limits.min, limits.max, (5, 2))
    file = io.BytesIO()
    scipy.io.wavfile.write(file, 8000, values.astype(dtype))
    keep_sound(dtype, file.getvalue())
keep_sound("int24", riff(1, 24, random.bytes(30)))
keep_sound("int24-big-endian", riff(1, 24, random.bytes(30), ">"))
keep_sound("float32-extensible", riff(3, 32, random.uniform(-1, 1, 10).astype("<f4").tobytes(), extensible=True))


def keep_picture(name, picture, **settings):
    file = io.BytesIO()
    picture.save(file, "PNG" if name.endswith("png") else "JPEG", **settings)
    keep(name, file.getvalue(), ImageOps.exif_transpose(Image.open(file)).convert("RGB"))


noise = Image.fromarray(random.integers(0, 256, (5, 7, 3), np.uint8))
for mode in ["RGB", "RGBA", "L", "LA", "1"]:
    keep_picture(f"{mode}.png", noise.convert(mode))
for mode in ["RGB", "L", "1"]:
    file = io.BytesIO()
    noise.convert(mode).save(file, "PNG", transparency=0 if mode == "1" else noise.convert(mode).getpixel((1, 0)))
    keep(f"{mode}.png-with-transparent-color", file.getvalue(), Image.open(file).convert("RGBA"))
deep = Image.fromarray(np.asarray(noise.convert("L"), np.uint16) * 251)
file = io.BytesIO()
deep.save(file, "PNG")
keep("16-bit.png", file.getvalue(), np.dstack([np.asarray(Image.open(file)) / 257] * 3))
keep_picture("palette.png", noise.quantize(4), bits=2)
rows, columns = np.mgrid[:5, :7]
ramps = Image.fromarray(np.stack([40 * rows, 30 * columns, 200 - 20 * rows], -1).astype(np.uint8))
for orientation in range(1, 9):
    exif = Image.Exif()
    exif[0x0112] = orientation
    keep_picture(f"orientation-{orientation}.jpg", ramps, exif=exif, quality=100, subsampling=0, optimize=True)
keep_picture("gray.jpg", ramps.convert("L"), quality=100, progressive=True)
keep_picture("untransformed.jpg", ramps, quality=100, keep_rgb=True, optimize=True)
keep_picture("cmyk.jpg", ramps.convert("CMYK"), quality=100, optimize=True)
arrays["stretched"] = np.asarray(noise.resize((3, 2), Image.BILINEAR), np.float32)
arrays["cropped"] = np.asarray(noise.crop((1, 0, 6, 5)).resize((8, 8), Image.BILINEAR), np.float32)
arrays["gray"] = np.asarray(noise.convert("L"), np.float32)

SIZE = 16
signal = torch.from_numpy(random.normal(size=(1, 61)))
arrays["signal"] = signal.float().numpy()
hann = torch.hann_window(SIZE, dtype=torch.float64)


def keep_filtered(name, change, hop=8, window=None):
    """Frames start with zeros before the signal. `change` takes a spectrum of [batch, bins, frames]."""
    window = hann.sqrt() if window is None else window
    size = len(window)
    start = size - size // 2 + 2 * hop
    padded = torch.nn.functional.pad(signal, (start, 2 * size))
    spectrum = torch.stft(padded, size, hop, window=window, pad_mode="constant", return_complex=True)
    samples = torch.istft(change(spectrum), size, hop, window=window)
    arrays[f"filtered/{name}"] = samples[:, start:][:, : signal.shape[1]].float().numpy()


def bent(spectrum):
    return torch.view_as_complex(torch.view_as_real(spectrum).tanh())


keep_filtered("tanh", bent)
keep_filtered("tanh-hann", bent, 4, hann)
keep_filtered("tanh-hamming", bent, 8, torch.hamming_window(SIZE, dtype=torch.float64))
keep_filtered("tanh-odd", bent, 5, torch.hann_window(SIZE + 1, dtype=torch.float64).sqrt())
keep_filtered("running-sum", lambda spectrum: spectrum.cumsum(-1))
keep_filtered("complex-mask", lambda spectrum: spectrum * bent(spectrum))
keep_filtered("mask", lambda spectrum: spectrum * spectrum.abs().tanh())
keep_filtered("magnitude", lambda spectrum: torch.polar(spectrum.abs().tanh(), spectrum.angle()))

np.savez_compressed(Path(__file__).parent.parent / "test/fixtures/media.npz", **arrays)
