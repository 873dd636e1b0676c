"""Whole models, exported and traced: open sizes, recurrences, control flow, state and nested ports."""

import copy

import torch
from recording import case, exported, feeds, module, record, scripted, traced, uniform
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim
from torch.nn.utils import rnn

AUTO = Dim.AUTO


@case
def recurrent():
    def forward(self, x):
        y, (h, c) = self.lstm(x)
        z, g = self.gru(y, h[:2])
        return z, h, c, g, self.projected(x), self.tanh(x)[0], self.relu(x)[1]

    model = module(
        forward,
        lstm=nn.LSTM(3, 2, 2, batch_first=True, bidirectional=True),
        gru=nn.GRU(4, 2, 2, batch_first=True, bias=False),
        projected=nn.LSTM(3, 4, bidirectional=True, batch_first=True, proj_size=2),
        tanh=nn.RNN(3, 2, batch_first=True),
        relu=nn.RNN(3, 2, nonlinearity="relu", batch_first=True),
    )
    sets = feeds((2, 5, 3), (1, 7, 3))
    example = sets[0].values()
    archives = {"model.pt2": exported(model, example, dynamic_shapes=[{0: AUTO}]), "traced.pt": traced(model, example)}
    options = {"shapes": {"x": ["B", "T", 3]}}
    record("recurrent", archives, model, sets, options=options, expect={"has": ["LSTM", "GRU", "RNN"]})


@case
def freed_length():
    """The export writes its example's length into the reshapes, those of `torch.stft` too."""

    def forward(self, x):
        spectrum = torch.stft(x, 8, 4, window=self.window, return_complex=True)
        features = self.conv(spectrum.abs()[:, None])
        batch, channels, bins, frames = features.shape
        mask = self.gru(features.reshape(batch, channels * bins, frames).mT)[0]
        return torch.istft(spectrum * mask.mT, 8, 4, window=self.window)

    model = module(forward, window=torch.hann_window(8), conv=nn.Conv2d(1, 2, 1), gru=nn.GRU(10, 5, batch_first=True))
    sets = feeds((2, 24), (1, 40))
    archives = {"model.pt2": exported(model, sets[0].values(), dynamic_shapes=[{0: AUTO}])}
    record("freed_length", archives, model, sets, options={"shapes": {"x": ["B", "T"]}}, expect={"has": ["GRU"]})


@case
def cells():
    def forward(self, x):
        h, c = self.lstm(x, self.lstm(x))
        return c, self.gru(x, h), self.tanh(x, h), self.relu(x[0])

    model = module(
        forward,
        lstm=nn.LSTMCell(3, 2),
        gru=nn.GRUCell(3, 2),
        tanh=nn.RNNCell(3, 2, bias=False),
        relu=nn.RNNCell(3, 2, nonlinearity="relu"),
    )
    sets = feeds((2, 3), (1, 3))
    example = sets[0].values()
    archives = {"model.pt2": exported(model, example, dynamic_shapes=[{0: AUTO}]), "traced.pt": traced(model, example)}
    record("cells", archives, model, sets)


@case
def packed():
    def forward(self, x, lengths):
        sequence = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        y, (h, _) = self.lstm(sequence)
        others = [layer(sequence)[1] for layer in self.others]
        return rnn.pad_packed_sequence(y, True, -1.0), h, others

    others = nn.ModuleList([nn.GRU(3, 2), nn.RNN(3, 2), nn.RNN(3, 2, nonlinearity="relu")])
    model = module(forward, lstm=nn.LSTM(3, 2, bidirectional=True), others=others)
    sets = [
        {"x": uniform(3, 5, 3), "lengths": torch.tensor([2, 5, 3])},
        {"x": uniform(2, 6, 3), "lengths": torch.tensor([4, 1])},
    ]
    record("packed", {"traced.pt": traced(model, sets[0].values())}, model, sets)


@case
def open_sizes():
    def forward(self, x, y):
        rows, steps = x.shape[:2]
        z = self.conv(x.mT)[..., : steps // 2]
        z[:, 0] *= steps**-0.5
        ramp = torch.arange(torch.sym_max(steps - 4, 2)) / (rows % 2 + 1)
        wider = nn.functional.interpolate(z, size=steps * 3 // 2, mode="linear")
        return z.reshape(rows, -1), ramp, wider, y.view(rows, steps, 2) * x[..., :2], x.mean(1, True).squeeze(1)

    model = module(forward, conv=nn.Conv1d(3, 2, 3, padding=1))
    sets = [{"x": uniform(n, t, 3), "y": uniform(n, 2 * t)} for n, t in ((2, 8), (1, 5), (3, 11))]
    rows, steps = Dim("rows"), Dim("steps", min=4, max=20)
    shapes = [{0: rows, 1: steps}, {0: rows, 1: 2 * steps}]
    example = sets[0].values()
    options = {"dynamic_shapes": shapes, "prefer_deferred_runtime_asserts_over_guards": True}
    archives = {"model.pt2": exported(model, example, **options), "core.pt2": exported(model, example, True, **options)}
    record("open_sizes", archives, model, sets)


@case
def control_flow():
    def forward(self, x):
        chosen = torch.cond(x.sum() > 0, lambda x: (self.layer(x), x + 1), lambda x: (x.cos(), x * 2), (x,))
        start = (torch.tensor(0), x.abs())
        grown = while_loop(lambda n, y: y.sum() < 50, lambda n, y: (n + 1, y * 1.5 + self.layer.bias.abs()), start)
        scanned = scan(lambda h, row: (self.layer(h + row).tanh(), h * 2), torch.zeros(3), x)
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            count = (x > 0).sum().item()
        torch._check(count >= 0)
        return chosen, grown, scanned, map_rows(lambda row: row.softmax(0), x), torch.ones(count)

    model = module(forward, layer=nn.Linear(3, 3).requires_grad_(False))
    sets = [{"x": uniform(4, 3) + shift} for shift in (1, -1)]
    record("control_flow", {"model.pt2": exported(model, sets[0].values())}, model, sets)


@case
def nested_ports():
    def forward(self, input, pair):
        total = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
        total += input + pair[0] * self.turned + self.tied
        return {"total": total, "parts": (pair[1] * self.factor, total[0])}

    weight = uniform(4, 3)
    model = module(forward, turned=weight.t()[1:, ::2], tied=weight[1, :2], factor=torch.tensor([1 + 2j]))
    feed = {"input": uniform(2, 2), "pair_0": uniform(2), "pair_1": uniform(3)}
    example = (feed["input"], (feed["pair_0"], feed["pair_1"]))
    run = lambda x, *pair: model(x, pair)  # noqa: E731
    record("nested_ports", {"model.pt2": exported(model, example)}, run, [feed])


@case
def encoder():
    def forward(self, x, padding):
        y = self.first(x, src_key_padding_mask=padding)
        return self.second(y), self.heads(y, y, y, key_padding_mask=padding)

    layer = lambda **options: nn.TransformerEncoderLayer(4, 2, 6, batch_first=True, **options)  # noqa: E731
    heads = nn.MultiheadAttention(4, 2, batch_first=True)
    model = module(forward, first=layer(), second=layer(activation="gelu", norm_first=True), heads=heads)
    sets = [{"x": uniform(2, t, 4), "padding": torch.arange(t) >= torch.tensor([[t], [2]])} for t in (3, 5)]
    example = sets[0].values()
    archives = {"model.pt2": exported(model, example, dynamic_shapes=[{1: AUTO}] * 2)}
    # With no gradients, a trace holds the fused layers.
    with torch.no_grad():
        archives["fused.pt"] = traced(model, example)
    record("encoder", archives, model, sets)


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", uniform(2, 3))
        self.register_buffer("calls", torch.tensor(5))
        self.register_buffer("scale", uniform(3))

    def forward(self, x):
        self.history[0] = self.history[1]
        self.history[1] = x * self.scale
        self.calls += 1
        return self.history.sum(0) / self.calls


@case
def buffers():
    model = Running()
    sets = feeds((3,), (3,), (3,))
    example = sets[0].values()
    archives = {
        "model.pt2": exported(copy.deepcopy(model), example),
        "core.pt2": exported(copy.deepcopy(model), example, True),
        "scripted.pt": scripted(copy.deepcopy(model)),
    }
    record("buffers", archives, model, sets, "pytorch-state", options={"shapes": {"x": [3]}})


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", uniform(3))

    def forward(self, x):
        y = x * self.total
        kept = torch.zeros(3)
        part = kept[1:]
        torch.add(x, 1, out=kept)
        with torch.no_grad():
            self.total.add_(x)
        return y, part * 2


@case
def unseen_writes():
    """No output reads the result of either write."""
    model = Counting()
    sets = feeds((3,), (3,))
    archives = {"model.pt2": exported(copy.deepcopy(model), sets[0].values())}
    record("unseen_writes", archives, model, sets, "pytorch-state", options={"outputs": ["output_0", "output_1"]})


@case
def lengths():
    """Ways to use the results of a GRU. Those of the first model hold at any length, and the others' do not."""
    pool = nn.functional.max_pool1d
    uses = {
        "model": lambda y, h, n: (y[:, -1, :2], y.reshape(-1, 4), h[-2], pool(y.mT, 2), y.mean(1)),
        "scaled": lambda y, h, n: y * n**-0.5,
        "pooled": lambda y, h, n: pool(y.mT, n),
        "half": lambda y, h, n: y[:, n // 2 :],
        "padded": lambda y, h, n: nn.functional.pad(y, (0, 0, 0, 9 - n)),
        "repeated": lambda y, h, n: h[0, :, None].expand(-1, n, -1),
        "paired": lambda y, h, n: y.reshape(1, n // 2, -1),
        "lifted": lambda y, h, n: y.sum(1) / torch.tensor(n),
    }
    layer = nn.GRU(3, 2, batch_first=True, bidirectional=True)
    models = {
        name: module(lambda self, x: self.use(*self.gru(x), x.size(1)), gru=layer, use=uses[name]) for name in uses
    }
    sets = feeds((1, 4, 3), (1, 7, 3))
    archives = {f"{name}.pt2": exported(model, [uniform(1, 6, 3)]) for name, model in models.items()}
    record("lengths", archives, models["model"], sets, "pytorch-refused")


@case
def assumptions():
    """Models that are right only at some sizes. The tests give them others."""

    def even(self, *xs):
        return xs[0] * 2 if xs[0].size(0) % 2 != 1 else xs[0]

    sets = feeds((6, 2))
    example = sets[0].values()
    fixed = {
        "reshape.pt2": lambda self, x: x.view(x.size(0), -1),
        "last.pt2": lambda self, x: x[x.size(0) - 1],
        "mean.pt2": lambda self, x: (x / x.size(0)).sum(0),
        "missing.pt2": lambda self, x: (torch.special.airy_ai(x).relu() + torch.special.bessel_y0(x), x.exp().neg()),
    }
    archives = {name: exported(module(forward), example) for name, forward in fixed.items()}
    archives["even.pt2"] = exported(module(even), example, dynamic_shapes=(({0: AUTO},),))
    archives["missing.pt"] = traced(module(fixed["missing.pt2"]), example)
    archives["unsure.pt2"] = exported(module(lambda self, x: (x.t().reshape(-1).zero_(), x + 1)), example)
    record("assumptions", archives, module(fixed["reshape.pt2"]), sets, "pytorch-refused")
