"""t5.py OUT: a history of a small T5, whose inputs and targets are ragged."""

import random
import sys

import torch
from histories import capture, train_torch
from torch import nn
from transformers import T5Config, T5ForConditionalGeneration
from transformers.models.t5.modeling_t5 import T5DenseActDense, T5DenseGatedActDense

CHANGES = {
    "gated": {"where": "Stack_0/T5Block_1", "what": "new|calls", "about": "one feed-forward layer is gated"},
    "wider": {
        "where": "Stack_1/T5Block_2",
        "what": "640",
        "about": "one feed-forward layer is a quarter wider",
    },
    "dropout": {"where": ".", "what": "bernoulli|dropout", "about": "dropout is switched on"},
    "mish": {"where": "Stack_0/T5Block_0", "what": "mish", "about": "one ReLU becomes Mish"},
    "double": {"where": "Stack_1/T5Block_0", "what": "float64", "about": "one projection runs in float64"},
    "twice": {"where": "Stack_0", "what": "calls", "about": "the encoder runs again, without gradients"},
    "average": {"where": ".", "what": "lerp", "about": "a moving average of the weights is kept"},
    "finite": {"where": ".", "what": "isfinite|abs|all|ne|eq", "about": "every block's output is checked"},
    "batch": {"noted": r"\b6\b", "about": "batches of 6, not 4"},
    "subclassed": {"about": "the blocks of the encoder have another class"},
    "annotated": {"about": "the encoder and the decoder are annotated"},
    "frozen": {"about": "the embedding is frozen"},
}


def config(**settings):
    usual = {"vocab_size": 1024, "d_model": 128, "d_kv": 32, "d_ff": 512, "num_layers": 3, "num_heads": 4}
    return T5Config(**usual | {"dropout_rate": 0, "decoder_start_token_id": 0, "use_cache": False} | settings)


def apply(change, model, optimizer):
    encoder, decoder = ([block.layer[-1] for block in each.block] for each in (model.encoder, model.decoder))
    if change == "gated":
        encoder[1].DenseReluDense = T5DenseGatedActDense(config())
    if change == "wider":
        decoder[2].DenseReluDense = T5DenseActDense(config(d_ff=640))
    if change == "mish":
        encoder[0].DenseReluDense.act = nn.Mish()
    if change == "double":
        own = decoder[0].DenseReluDense.wi
        own.forward = lambda x: nn.functional.linear(x.double(), own.weight.double()).float()
    if change == "twice":
        model.register_forward_pre_hook(
            lambda _, __, given: torch.no_grad()(model.encoder)(given["input_ids"]) and None, with_kwargs=True
        )
    if change == "average":
        pairs = [(each.detach().clone(), each.detach()) for each in model.parameters()]
        optimizer.register_step_post_hook(lambda *_: [mean.lerp_(own, 0.01) for mean, own in pairs * 2])
    if change == "finite":
        for layer in (*encoder, *decoder):
            layer.DenseReluDense.wi.register_forward_hook(
                lambda _, __, out: None if out.isfinite().all() else out
            )
    if change == "subclassed":
        renamed = type("EncoderBlock", (type(model.encoder.block[0]),), {})
        for block in model.encoder.block:
            block.__class__ = renamed
    if change == "annotated":
        for name in ("encoder", "decoder"):
            part = getattr(model, name)
            part.forward = torch.profiler.record_function(name)(part.forward)
    if change == "frozen":
        model.shared.requires_grad_(False)


def train(folder, change, seed):
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    chance, samples = random.Random(seed), 6 if change == "batch" else 4
    model = T5ForConditionalGeneration(config(dropout_rate=0.1 * (change == "dropout")))
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    apply(change, model, optimizer)

    def batch():
        inputs, labels = (
            torch.randint(1024, (samples, chance.randrange(*span))) for span in ((50, 90), (20, 45))
        )
        return {"input_ids": inputs, "labels": labels}

    train_torch(folder, model, optimizer, batch)


capture(sys.argv[1], train, CHANGES, seed=7)
