"""Records state-space models, in the ways that people write them and that PyTorch saves them.

python record/state_spaces.py [CASE...]
"""

import sys
import zipfile

import torch
from case import fresh_folder, write_case
from onnx_notes import drop_notes
from torch import nn
from torch.nn import functional

WIDTH = 4
STATE = 3
STEPS = 6
ORACLE = f"PyTorch {torch.__version__}"


class Selective(nn.Module):
    """What Mamba's scan reads: a decay and an input for each state, and the weights that read the states out."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(WIDTH, WIDTH, 3, padding=2, groups=WIDTH)
        self.delta = nn.Linear(WIDTH, WIDTH)
        self.b = nn.Linear(WIDTH, STATE)
        self.c = nn.Linear(WIDTH, STATE)
        self.a = nn.Parameter(-torch.rand(WIDTH, STATE))

    def parts(self, x):
        u = functional.silu(self.conv(x.transpose(1, 2))[:, :, : x.shape[1]]).transpose(1, 2)
        delta = functional.softplus(self.delta(u)).unsqueeze(-1)
        return delta * self.a, delta * u.unsqueeze(-1) * self.b(u).unsqueeze(2), self.c(u)


class Stacked(Selective):
    def forward(self, x):
        log_decay, drive, c = self.parts(x)
        decay = log_decay.exp()
        h = torch.zeros_like(drive[:, 0])
        ys = []
        for t in range(x.shape[1]):
            h = decay[:, t] * h + drive[:, t]
            ys.append(torch.einsum("bdn,bn->bd", h, c[:, t]))
        return torch.stack(ys, 1)


class Assigned(Selective):
    def forward(self, x):
        log_decay, drive, c = self.parts(x)
        h = torch.zeros(x.shape[0], drive.shape[2], drive.shape[3])
        y = torch.zeros_like(x)
        for t in range(x.shape[1]):
            h = log_decay[:, t].exp() * h + drive[:, t]
            y[:, t] = (h * c[:, t, None]).sum(-1)
        return y


class MinGru(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(WIDTH, WIDTH)
        self.candidate = nn.Linear(WIDTH, WIDTH)


class MinGruLoop(MinGru):
    def forward(self, x):
        h = torch.zeros_like(x[:, 0])
        hs = []
        for t in range(x.shape[1]):
            z = self.gate(x[:, t]).sigmoid()
            h = (1 - z) * h + z * self.candidate(x[:, t])
            hs.append(h)
        return torch.stack(hs, 1)


class MinGruSliced(MinGru):
    def forward(self, x):
        z, candidate = self.gate(x).sigmoid(), self.candidate(x)
        h = torch.zeros(x.shape[0], 1, x.shape[2])
        y = torch.zeros_like(x)
        for t in range(x.shape[1]):
            h = z[:, t : t + 1] * h + candidate[:, t : t + 1]
            y[:, t : t + 1] = h
        return y


class MinGruZipped(MinGru):
    def forward(self, x):
        h = torch.zeros(x.shape[0], x.shape[2])
        hs = []
        for z, candidate in zip(self.gate(x).sigmoid().unbind(1), self.candidate(x).unbind(1)):  # noqa: B905 - a script
            h = torch.lerp(h, candidate, z)
            hs.append(h)
        return torch.stack(hs, 1)


class MinGruProducts(MinGru):
    def forward(self, x):
        z = self.gate(x).sigmoid()
        kept = (1 - z).cumprod(1)
        return kept * (z * self.candidate(x) / kept).cumsum(1)


class MinGruLogs(MinGru):
    def forward(self, x):
        k = self.gate(x)
        kept = (-functional.softplus(k)).cumsum(1)
        added = -functional.softplus(-k) - functional.softplus(-self.candidate(x))
        return (kept + (added - kept).logcumsumexp(1)).exp()


class MinGruPaper(MinGru):
    """The same with a first state, which is put in front."""

    def forward(self, x):
        k = self.gate(x)
        kept = functional.pad((-functional.softplus(k)).cumsum(1), (0, 0, 1, 0))
        added = -functional.softplus(-k) - functional.softplus(-self.candidate(x))
        added = torch.cat([torch.full((x.shape[0], 1, x.shape[2]), -0.5), added], 1)
        return (kept + (added - kept).logcumsumexp(1)).exp()[:, 1:]


class LinearAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.all = nn.Linear(WIDTH, 3 * WIDTH)

    def parts(self, x):
        q, k, v = self.all(x).chunk(3, -1)
        return functional.elu(q) + 1, functional.elu(k) + 1, v


class LinearAttentionSums(LinearAttention):
    def forward(self, x):
        q, k, v = self.parts(x)
        memory = torch.einsum("btk,btv->btkv", k, v).cumsum(1)
        return torch.einsum("btk,btkv->btv", q, memory) / (q * k.cumsum(1)).sum(-1, keepdim=True)


class LinearAttentionMasked(LinearAttention):
    def forward(self, x):
        q, k, v = self.parts(x)
        return (q @ k.transpose(1, 2)).tril() @ v


class LinearAttentionNormalised(LinearAttention):
    def forward(self, x):
        q, k, v = self.parts(x)
        weights = q @ k.transpose(1, 2) / 2 * torch.ones(x.shape[1], x.shape[1]).tril()
        return weights @ v / weights.sum(-1, keepdim=True)


class Differences(LinearAttention):
    """A decay for each pair of positions, from the differences of a running sum."""

    def forward(self, x):
        q, k, v = self.parts(x)
        sums = (-functional.softplus(x[..., 0])).cumsum(-1)
        seen = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril()
        decays = (sums[..., :, None] - sums[..., None, :]).masked_fill(~seen, -torch.inf).exp()
        return (q @ k.transpose(1, 2) * decays) @ v


class SegmentSums(LinearAttention):
    """The same as Mamba-2 writes it, in one chunk."""

    def forward(self, x):
        q, k, v = self.parts(x)
        ones = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool)
        terms = (-functional.softplus(x[..., :1])).expand(-1, -1, x.shape[1])
        sums = terms.masked_fill(~ones.tril(-1), 0).cumsum(-2)
        return (q @ k.transpose(1, 2) * sums.masked_fill(~ones.tril(), -torch.inf).exp()) @ v


class DeltaRule(LinearAttention):
    def forward(self, x):
        q, k, v = self.parts(x)
        k = functional.normalize(k, dim=-1)
        memory = torch.zeros(x.shape[0], k.shape[2], v.shape[2])
        y = torch.empty_like(v)
        for t in range(x.shape[1]):
            error = v[:, t] - (memory * k[:, t, :, None]).sum(1)
            memory = 0.9 * memory + k[:, t, :, None] * error[:, None]
            y[:, t] = (q[:, t, None] @ memory).squeeze(1)
        return y


class Smoothing(nn.Module):
    """Two states, a decay that is a weight, and time as the last axis."""

    def __init__(self):
        super().__init__()
        self.decay = nn.Parameter(torch.rand(WIDTH))

    def forward(self, x):
        x = x.transpose(1, 2)
        total = torch.zeros_like(x[:, :, 0])
        weight = torch.zeros_like(total)
        y = torch.zeros_like(x)
        for t in range(x.shape[2]):
            y[:, :, t] = (total + x[:, :, t]) / (weight + 1)
            total = self.decay * total + x[:, :, t] * x[:, :, t].exp()
            weight = self.decay * weight + x[:, :, t].exp()
        return y.transpose(1, 2)


class Transformers(nn.Module):
    def __init__(self):
        from transformers import MambaConfig, MambaModel

        super().__init__()
        config = MambaConfig(
            vocab_size=2, hidden_size=WIDTH, state_size=STATE, num_hidden_layers=2, initializer_range=0.5
        )
        self.model = MambaModel(config)

    def forward(self, x):
        return self.model(inputs_embeds=x, use_cache=False).last_hidden_state


def legacy(model, x, path):
    axes = {"x": {0: "batch", 1: "time"}} if isinstance(model, torch.jit.ScriptModule) else None
    torch.onnx.export(model, (x,), path, dynamo=False, input_names=["x"], output_names=["y"], dynamic_axes=axes)


def dynamo(model, x, path, sizes=None):
    torch.onnx.export(model, (x,), path, output_names=["y"], dynamic_shapes=sizes, external_data=False, verbose=False)


def save_script(script, path):
    """Without the notes that hold the paths of its sources."""
    script.save(path)
    with zipfile.ZipFile(path) as archive:
        kept = {name: archive.read(name) for name in archive.namelist() if not name.endswith(".debug_pkl")}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in kept.items():
            archive.writestr(zipfile.ZipInfo(name), content)


FORMS = {
    "scripted.pt": lambda model, x, path: save_script(torch.jit.script(model), path),
    "traced.pt": lambda model, x, path: save_script(torch.jit.trace(model, x), path),
    "scripted.onnx": lambda model, x, path: legacy(torch.jit.script(model), x, path),
    "traced.onnx": legacy,
    "dynamo.onnx": dynamo,
    "dynamo-open.onnx": lambda model, x, path: dynamo(model, x, path, [{1: torch.export.Dim.DYNAMIC}]),
}
LOOPS = ["scripted.pt", "traced.pt", "scripted.onnx", "traced.onnx", "dynamo.onnx"]

# The model, its files, and the states of its stream that hold floats.
CASES = {
    "mamba-stacked": (Stacked, ["traced.onnx"], 2),
    "mamba-assigned": (Assigned, LOOPS, 2),
    "mamba-transformers": (Transformers, ["dynamo.onnx"], 4),
    "min-gru-loop": (MinGruLoop, ["traced.onnx"], 1),
    "min-gru-sliced": (MinGruSliced, ["scripted.onnx", "traced.pt"], 1),
    "min-gru-zipped": (MinGruZipped, ["scripted.onnx"], 1),
    "delta-rule": (DeltaRule, ["traced.onnx", "scripted.onnx"], 1),
    "smoothing": (Smoothing, ["scripted.onnx", "scripted.pt"], 2),
    "min-gru-products": (MinGruProducts, ["scripted.pt"], 1),
    "min-gru-logs": (MinGruLogs, ["dynamo-open.onnx", "scripted.pt"], 1),
    "min-gru-paper": (MinGruPaper, ["dynamo-open.onnx", "scripted.pt"], 1),
    "linear-attention-sums": (LinearAttentionSums, ["scripted.onnx"], 2),
    "linear-attention-masked": (LinearAttentionMasked, ["scripted.onnx", "traced.onnx"], 1),
    "linear-attention-normalised": (LinearAttentionNormalised, ["scripted.onnx", "traced.onnx"], 2),
    "differences": (Differences, ["dynamo-open.onnx", "traced.onnx"], 1),
    "segment-sums": (SegmentSums, ["dynamo-open.onnx", "traced.onnx"], 1),
}


def record(name):
    build, files, states = CASES[name]
    torch.manual_seed(0)
    model = build().eval()
    x = torch.randn(2, STEPS, WIDTH)
    folder = fresh_folder("state-spaces", name)
    for file in files:
        FORMS[file](model, x, folder / file)
        if file.endswith(".onnx"):
            drop_notes(folder / file)
    sets = [({"x": x}, {"y": model(x).detach()})]
    write_case(folder, files[0], sets, ORACLE, others=files[1:], states=states)


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        record(name)
