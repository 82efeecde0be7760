"""Train a tiny language model on random text. `record_history.py` commits, edits and records this script."""

import torch
from torch import nn

SIZE, LENGTH, BATCH, WORDS, STEPS = 96, 48, 16, 200, 40
FFN_WIDTHS = 256, 256, 256


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Parameter(torch.randn(3 * SIZE, SIZE) / SIZE)

    def forward(self, x):
        queries, keys, values = nn.functional.linear(x, self.mix)[:, None].chunk(3, -1)
        return nn.functional.scaled_dot_product_attention(queries, keys, values)[:, 0]


class FeedForward(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up = nn.Parameter(torch.randn(width, SIZE) / SIZE)
        self.down = nn.Parameter(torch.randn(SIZE, width) / width)

    def forward(self, x):
        return nn.functional.gelu(x @ self.up.T) @ self.down.T


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.attention, self.ffn = Attention(), FeedForward(width)

    def forward(self, x):
        x = x + self.attention(x)
        return x + self.ffn(x)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, SIZE)
        self.block_0, self.block_1, self.block_2 = map(Block, FFN_WIDTHS)
        self.head = nn.Linear(SIZE, WORDS, bias=False)

    def forward(self, tokens):
        return self.head(self.block_2(self.block_1(self.block_0(self.embedding(tokens)))))


torch.manual_seed(0)
torch.set_num_threads(1)
# The heap grows under the profiler. Touching it once beforehand keeps page faults out of the steps.
touched = [torch.zeros(2**20) for _ in range(64)]
del touched
model = Model()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for tokens in torch.utils.data.DataLoader(torch.randint(WORDS, (STEPS * BATCH, LENGTH)), BATCH):
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
