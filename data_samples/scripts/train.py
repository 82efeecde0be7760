"""Train a small language model on random text. It knows nothing of profdb: train.py [--wide N] [--steps N]."""

import argparse

import torch
from torch import nn

SIZE, LENGTH, BATCH, WORDS = 128, 64, 8, 500


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv_proj, self.out_proj = nn.Linear(SIZE, 3 * SIZE), nn.Linear(SIZE, SIZE)

    def forward(self, x):
        mixed = nn.functional.scaled_dot_product_attention(
            *self.qkv_proj(x)[:, None].chunk(3, -1), is_causal=True
        )
        return self.out_proj(mixed[:, 0])


class MLP(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up_proj, self.down_proj = nn.Linear(SIZE, width), nn.Linear(width, SIZE)

    def forward(self, x):
        return self.down_proj(nn.functional.gelu(self.up_proj(x)))


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.attention, self.mlp = nn.LayerNorm(SIZE), Attention(), MLP(width)

    def forward(self, x):
        normed = self.norm(x)
        return x + self.attention(normed) + self.mlp(normed)


class Model(nn.Module):
    def __init__(self, widths):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, SIZE)
        self.layers = nn.ModuleList(map(Block, widths))
        self.head = nn.Linear(SIZE, WORDS)

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x)
        return self.head(x)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--wide", type=int, help="the layer whose MLP is twice as wide")
    parser.add_argument("--steps", type=int, default=10)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Model([1024 if number == options.wide else 512 for number in range(4)])
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    text = torch.randint(WORDS, (options.steps * BATCH, LENGTH + 1))
    for tokens in torch.utils.data.DataLoader(text, BATCH):
        loss = nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
