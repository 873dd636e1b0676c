"""Scripted modules, which keep their own Python: branches, loops, containers, classes and attributes."""

import copy
import enum
import math
from typing import NamedTuple

import torch
from recording import case, record, scripted, uniform
from torch import Tensor, nn
from torch.nn import functional as F


def record_script(name, model, sets, shapes, family="pytorch", **details):
    archives = {"scripted.pt": scripted(copy.deepcopy(model.eval()))}
    record(name, archives, model, sets, family, options={"shapes": shapes}, **details)


class Branches(nn.Module):
    def pick(self, x: Tensor) -> tuple[Tensor, int]:
        if x.sum() > 3:
            return x * 2, 1
        if x.sum() < -3:
            return x[:1], 2
        return -x, 3

    def forward(self, x: Tensor, count: int, bias: Tensor | None = None):
        if x.size(0) > 9:
            raise ValueError("too many rows: {}".format(x.size(0)))  # noqa: UP032
        y, which = self.pick(x)
        z = x.clone()
        row = z[0]
        if count > 2 and bool(x[0, 0] > 0):
            z.add_(count)
        else:
            row.zero_()
        if bias is not None:
            z = z + bias
        return y, which, z, row


@case
def branches():
    sets = [{"x": uniform(n, 2, low=low, high=low + 1), "count": c} for n, low, c in ((3, 1, 4), (2, -2, 3), (1, 0, 1))]
    record_script("branches", Branches(), sets, {"x": ["N", 2]})


class Loops(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 3)
        self.cell = nn.LSTMCell(3, 3)

    def forward(self, ids: Tensor):
        x = self.embedding(ids)
        state = (torch.zeros(x.size(1), 3), torch.zeros(x.size(1), 3))
        outputs = []
        for step in x.unbind(0):
            state = self.cell(step, state)
            outputs.append(state[0])
        written = torch.zeros_like(x)
        for t in range(x.size(0) - 1, -1, -2):
            written[t] = x[t] * t
        tokens: list[int] = []
        total = x.new_zeros(3)
        for t in range(ids.size(0)):
            token = int(ids[t, 0])
            if token == 0:
                continue
            if token == 4:
                break
            tokens.append(token)
            total += x[t, 0]
        # Its shapes differ from step to step, so it is written out.
        level = x.flatten(1)
        sums = []
        for n in range(6):
            level = F.pad(level, [0, n])
            sums.append(level.mean(1))
        return torch.stack(outputs), torch.cat(outputs, 1), written, torch.tensor(tokens), total, sums[4]


@case
def loops():
    sets = [{"ids": torch.tensor(ids)} for ids in ([[1, 2], [0, 3], [3, 1], [4, 0], [2, 2]], [[2], [1]])]
    record_script("loops", Loops(), sets, {"ids": ["T", "B"]})


class Pair(NamedTuple):
    first: Tensor
    second: int


class Mode(enum.Enum):
    SLOW = 1
    FAST = 2


@torch.jit.script
class Counter:
    def __init__(self, start: int):
        self.count = start

    def next(self) -> int:
        self.count += 2
        return self.count


class Python(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode = Mode.FAST
        self.factors = {"a": 2.0, "b": -0.5}
        self.sizes = [3, 1, 2]

    def numbers(self, x: Tensor, n: int):
        ints = [-7 // n, -7 % n, abs(-n), max(n, 9), min(n, 9), int(-2.7), math.floor(-n / 2), math.ceil(n / 2), n << 2]
        ints += [max(self.sizes), min(self.sizes), sum(self.sizes), x.numel(), x.dim(), len(x), x.stride(0)]
        floats = [n / 2, n**2, 0.1 * n, math.sqrt(n), float(n), float(x[0, 0].item()), -7.5 // n, float(round(2.5))]
        return torch.tensor(ints), torch.tensor(floats), torch.as_tensor([[n, 1], [2, 3]])

    def containers(self, x: Tensor):
        items = self.sizes.copy() + [4] * 2
        items.insert(1, 7)
        items.extend(items[::-2])
        items[-1] = items.pop(0)
        items.reverse()
        spare = list(items)
        spare.clear()
        table = self.factors.copy()
        table["c"] = table.get("d", 4.0) + table["a"]
        for key, value in table.items():
            x = x * value if key != "b" else x + len(key + "!")
        empty: dict[str, int] = dict()
        counts = [len(table), len(table.keys()), len(table.values()), len(spare), len(empty), len(str(12))]
        tests = [3 in items, "z" in table, items == spare, any([n > 6 for n in items]), all([n > 6 for n in items])]
        return x, torch.tensor(items + counts), torch.tensor(tests)

    def queries(self, x: Tensor):
        kinds = [x.is_floating_point(), x.is_complex(), x.is_contiguous(), x.is_cuda, x.device.type == "cpu"]
        kinds += [x.dtype == torch.result_type(x, 1), torch.promote_types(x.dtype, torch.int64) == torch.float32]
        kinds += [isinstance(x, Tensor), self.mode == Mode.FAST, x.is_sparse, x.layout == torch.strided, x.is_cpu]
        kinds += [x.is_quantized, x.is_mkldnn, x.is_meta, x.is_nested, torch.is_autocast_cpu_enabled()]
        row: list[float] = x[0].tolist()
        return torch.tensor(kinds), torch.tensor(row), torch.as_tensor(x.data), torch._shape_as_tensor(x)

    def internals(self, x: Tensor, n: int):
        print(n)
        sizes = [torch.ops.aten.sym_numel(x), torch.ops.aten.sym_stride(x, 0)]
        sizes += [torch.ops.aten.sym_storage_offset(x), x.storage_offset(), len(str(x.dim()))]
        del sizes[1]
        table = {"a": 1, "b": 2}
        del table["a"]
        tests = [torch.ops.aten.sym_is_contiguous(x), x[0, 0].is_nonzero(), "a" in table]
        same = torch.ops.aten.lift_fresh(x).cpu().conj().resolve_conj().resolve_neg().to(torch.ones(1))
        ends = torch.tensor([1, 3], dtype=torch.int32)
        groups = torch._grouped_mm(x.repeat(1, 2).view(3, 4), torch.arange(32.0).view(2, 4, 4), ends)
        return torch.tensor(sizes), torch.tensor(tests), groups, same * torch.ops.aten._local_scalar_dense(x[0, 0])

    def forward(self, x: Tensor, n: int):
        counter = Counter(n)
        pair = Pair(x, counter.next() + counter.next())
        with torch.no_grad():
            future = torch.jit.fork(torch.neg, pair.first * pair.second)
        return self.numbers(x, n), self.containers(x), self.queries(x), self.internals(x, n), torch.jit.wait(future)


@case
def python():
    record_script("python", Python(), [{"x": uniform(2, 3), "n": n} for n in (3, 4)], {"x": [2, 3]})


class Library(nn.Module):
    """PyTorch's own modules, with all their checks."""

    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"),
            nn.BatchNorm2d(4),
            nn.ReLU(inplace=True),
            nn.Upsample(scale_factor=2.0, mode="bilinear"),
            nn.GroupNorm(2, 4),
            nn.MaxPool2d(3),
            nn.AdaptiveAvgPool2d((2, 2)),
            nn.Dropout(),
            nn.Flatten(2),
        )
        self.encoder = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
        self.lstm = nn.LSTM(4, 2, batch_first=True)

    def forward(self, x: Tensor):
        y, state = self.lstm(self.encoder(self.images(x)))
        return {"y": y, "c": state[1]}


@case
def library():
    sets = [{"x": uniform(*shape)} for shape in ((2, 2, 4, 5), (1, 2, 3, 6))]
    record_script("library", Library(), sets, {"x": ["N", 2, "H", "W"]}, expect={"has": ["LSTM"], "lacks": ["Loop"]})


class Context(nn.Module):
    """Its first call is a later one from zeros."""

    state: Tensor | None

    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(5, 2)
        self.state = None
        self.context = torch.zeros(0)
        self.batch = 0

    def forward(self, x: Tensor):
        if self.batch != x.size(0):
            self.context = torch.zeros(x.size(0), 2)
        self.batch = x.size(0)
        y = self.cell(torch.cat([self.context, x], 1), self.state)
        self.state = y
        self.context = x[:, -2:]
        return y


class Smoothing(nn.Module):
    """Its first call is unlike the others."""

    mean: Tensor | None

    def __init__(self):
        super().__init__()
        self.mean = None
        self.calls = 3

    def forward(self, x: Tensor):
        mean = self.mean
        mean = x if mean is None else 0.75 * mean + 0.25 * x
        self.mean = mean
        self.calls += 1
        return mean * self.calls


class Delay(nn.Module):
    def __init__(self):
        super().__init__()
        self.past = [uniform(2, 3), uniform(2, 3)]
        self.gain = 1.0
        self.unread = torch.zeros(0)

    def forward(self, x: Tensor):
        self.past.append(x)
        self.unread = x[x > 0]
        if x.sum() > 0:
            self.gain *= 0.5
        return self.past.pop(0) * self.gain


@case
def attributes():
    for name, model in {"context": Context(), "smoothing": Smoothing(), "delay": Delay()}.items():
        sets = [{"x": uniform(2, 3) + shift} for shift in (1, -1, 1, 1)]
        details = {"expect": {"has": ["If"]} if name == "smoothing" else {"lacks": ["If"]} if name == "context" else {}}
        record_script(name, model, sets, {"x": [2, 3]}, "pytorch-state", **details)
