"""resnet.py OUT: a history of a small ResNet from transformers."""

import sys
import time

import torch
from histories import capture, train_torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers import ResNetConfig, ResNetForImageClassification

CHANGES = {
    "kernel": {"where": "ResNetStage_1", "what": "5,5", "about": "one convolution is 5 by 5, not 3 by 3"},
    "deeper": {"where": "ResNetStage_2", "what": "new|added|calls", "about": "one stage has one more block"},
    "groupnorm": {"where": "ResNetStage_0", "what": "group_norm", "about": "GroupNorm follows one BatchNorm"},
    "recompute": {
        "where": "ResNetStage_3",
        "what": "recomput",
        "about": "one block has a reentrant checkpoint",
    },
    "resolution": {"where": ".", "what": "80", "about": "images of 80 pixels, not 64"},
    "batch": {"noted": r"\b12\b", "about": "batches of 12, not 8"},
    "adam": {"where": "(?i)optimi|adam", "what": ".", "about": "AdamW replaces SGD"},
    "python": {"where": "ResNetStage_2", "what": "(?i)python", "about": "one block spins for 5 ms"},
    "loader": {
        "where": "(?i)input|between",
        "what": "(?i)input|idle|python",
        "about": "a batch takes 300 ms",
    },
    "wrapped": {"about": "one stage is wrapped in a Sequential"},
    "frozen": {"about": "the stem and the first stage are frozen"},
}


def spin(*_):
    end = time.thread_time() + 0.005
    while time.thread_time() < end:
        sum(range(5000))


def train(folder, change, seed):
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    depths = [2, 2, 3 if change == "deeper" else 2, 2]
    config = ResNetConfig(
        embedding_size=32, hidden_sizes=[32, 64, 128, 256], depths=depths, layer_type="basic", num_labels=10
    )
    model = ResNetForImageClassification(config)
    stages = model.resnet.encoder.stages
    if change == "kernel":
        stages[1].layers[1].layer[0].convolution = nn.Conv2d(64, 64, 5, padding=2, bias=False)
    if change == "groupnorm":
        part = stages[0].layers[0].layer[0]
        part.normalization = nn.Sequential(part.normalization, *(nn.GroupNorm(4, 32) for _ in range(3)))
    if change == "recompute":
        forward = stages[3].layers[1].forward
        stages[3].layers[1].forward = lambda x: checkpoint(forward, x, use_reentrant=True)
    if change == "python":
        stages[2].layers[0].register_forward_pre_hook(spin)
    if change == "wrapped":
        stages[1] = nn.Sequential(stages[1])
    if change == "frozen":
        model.resnet.embedder.requires_grad_(False)
        stages[0].requires_grad_(False)
    size, samples = 80 if change == "resolution" else 64, 12 if change == "batch" else 8

    def batch():
        time.sleep(0.3 * (change == "loader"))
        return {"pixel_values": torch.randn(samples, 3, size, size), "labels": torch.randint(10, (samples,))}

    optimizer = torch.optim.AdamW if change == "adam" else torch.optim.SGD
    train_torch(folder, model, optimizer(model.parameters(), 1e-3), batch)


capture(sys.argv[1], train, CHANGES, seed=4)
