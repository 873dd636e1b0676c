"""Records Silero's probabilities for a spoken sentence: python record/pytorch/silero.py silero_vad.jit

It needs espeak-ng. scripts/check-silero.mjs reads the result.
"""

import subprocess
import sys

import numpy as np
import torch
from recording import FIXTURES

# The samples in a chunk, by the rate.
CHUNKS = {16000: 512, 8000: 256}
WAV_HEADER = 44
WAV_RATE = 22050

wav = subprocess.run(["espeak-ng", "--stdout", "Bring a warm coat."], capture_output=True, check=True).stdout
spoken = np.frombuffer(wav, np.int16, offset=WAV_HEADER)
samples = np.pad(np.interp(np.arange(0, len(spoken), WAV_RATE / 16000), np.arange(len(spoken)), spoken), 4096)
samples = samples[: len(samples) // 512 * 512].astype(np.int16)
arrays = {"samples": samples}
for rate, chunk in CHUNKS.items():
    model = torch.jit.load(sys.argv[1])
    chunks = torch.from_numpy(samples[:: 16000 // rate] / 2**15).float().split(chunk)
    arrays[str(rate)] = np.float32([model(x[None], rate).item() for x in chunks])
np.savez_compressed(FIXTURES / "silero-speech.npz", **arrays)
