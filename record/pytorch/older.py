"""What only an older PyTorch writes. Run it with PyTorch 2.5: python record/pytorch/older.py

Its .pt2 has another layout, and its builds have XNNPACK, which `optimize_for_mobile` needs.
"""

import torch
from recording import exported, feeds, members_of, module, record, saved, uniform
from torch import nn
from torch.utils.mobile_optimizer import optimize_for_mobile


def forward(self, x):
    y = torch.relu(x + self.up(self.conv(x).relu()))
    return self.head(y.view(x.size(0), 2, -1).mean(2)) + self.offset * x[x > 0].sum()


def lite(script):
    return members_of(lambda file: file.write(script._save_to_buffer_for_lite_interpreter()))


torch.manual_seed(0)
layers = {"conv": nn.Conv2d(2, 4, 3, 2, 1, groups=2), "up": nn.ConvTranspose2d(4, 2, 2, 2), "head": nn.Linear(2, 3)}
model = module(forward, **layers, offset=uniform(3))
sets = feeds((2, 2, 4, 4), (1, 2, 4, 4))
example = sets[0]["x"]
trace = torch.jit.trace(model, example)
archives = {
    "model.pt2": exported(model, [example], dynamic_shapes=[{0: torch.export.Dim("batch")}]),
    "model.ptl": lite(trace),
    "optimized.ptl": lite(optimize_for_mobile(trace)),
    "frozen.pt": saved(torch.jit.freeze(trace)),
}
record("older", archives, model, sets, options={"shapes": {"x": ["N", 2, 4, 4]}})
