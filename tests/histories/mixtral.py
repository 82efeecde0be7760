"""mixtral.py OUT: a history of a small mixture of experts, whose shapes depend on the data."""

import sys

import torch
from histories import capture, train_torch
from torch import nn
from transformers import MixtralConfig, MixtralForCausalLM
from transformers.models.mixtral.modeling_mixtral import MixtralAttention, MixtralSparseMoeBlock

CHANGES = {
    "wider": {
        "where": "DecoderLayer_2",
        "what": "640|320",
        "about": "one layer's experts are a quarter wider",
    },
    "top3": {
        "where": "DecoderLayer_1",
        "what": "→|new",
        "about": "one layer routes to three experts, not two",
    },
    "heads": {"where": "DecoderLayer_3", "what": "256", "about": "one attention has heads of 64, not 32"},
    "vocabulary": {"where": "Linear|CausalLM|mm|softmax", "what": "3072", "about": "3072 words, not 2048"},
    "checkpoints": {"where": ".", "what": "recomput", "about": "every layer is checkpointed"},
    "sorted": {"where": "DecoderLayer_0", "what": "sort", "about": "a debugging hook sorts one activation"},
    "clipping": {"where": ".", "what": "norm|mul|clamp", "about": "gradients are clipped"},
    "leak": {"where": "(?i)memory|leak", "what": "(?i)leak|grow", "about": "every step's logits are kept"},
    "annotated": {"about": "each attention has an annotation that holds the step's number"},
    "shallower": {"about": "one layer is removed"},
}


def config(**settings):
    usual = {"vocab_size": 2048, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 4}
    usual |= {"num_attention_heads": 4, "num_key_value_heads": 4, "num_local_experts": 4, "use_cache": False}
    return MixtralConfig(**usual | settings, attn_implementation="sdpa", experts_implementation="eager")


def annotate(module):
    forward, calls = module.forward, []

    def annotated(*args, **kwargs):
        calls.append(None)
        with torch.profiler.record_function(f"attention step {len(calls)}"):
            return forward(*args, **kwargs)

    module.forward = annotated


def widen_heads(layer):
    layer.self_attn = MixtralAttention(config(head_dim=64), 3)

    def repeat_angles(_, args, kwargs):
        angles = tuple(each.repeat(1, 1, 2) for each in kwargs["position_embeddings"])
        return args, kwargs | {"position_embeddings": angles}

    layer.self_attn.register_forward_pre_hook(repeat_angles, with_kwargs=True)


def train(folder, change, seed):
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    settings = {"vocabulary": {"vocab_size": 3072}, "shallower": {"num_hidden_layers": 3}}.get(change, {})
    model = MixtralForCausalLM(config(**settings))
    layers = model.model.layers
    if change in ("wider", "top3"):
        at, own = (2, {"intermediate_size": 320}) if change == "wider" else (1, {"num_experts_per_tok": 3})
        layers[at].mlp = MixtralSparseMoeBlock(config(**own))
        for weights in layers[at].mlp.parameters():
            nn.init.normal_(weights, std=0.02)
    if change == "heads":
        widen_heads(layers[3])
    if change == "checkpoints":
        model.gradient_checkpointing_enable()
    if change == "sorted":
        layers[0].mlp.register_forward_hook(lambda _, __, out: out.detach().flatten().sort() and None)
    if change == "annotated":
        for layer in layers:
            annotate(layer.self_attn)
    optimizer, kept = torch.optim.SGD(model.parameters(), 1e-3, foreach=True), []
    if change == "clipping":
        optimizer.register_step_pre_hook(
            lambda *_: nn.utils.clip_grad_norm_(model.parameters(), 1) * 0 or None
        )

    def batch():
        tokens = torch.randint(2048, (4, 96))
        return {"input_ids": tokens, "labels": tokens}

    def after_forward(output):
        kept.extend([output.logits.detach()] * (change == "leak"))

    train_torch(folder, model, optimizer, batch, after_forward=after_forward)


capture(sys.argv[1], train, CHANGES, seed=5)
