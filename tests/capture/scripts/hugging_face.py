"""A Llama under the Trainer, with accumulation and checkpoints: hugging_face.py WIDTH [generates]."""

import sys
import tempfile

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

model = LlamaForCausalLM(
    LlamaConfig(
        vocab_size=200, hidden_size=64, intermediate_size=128, num_hidden_layers=4, num_attention_heads=4
    )
)
mlp, width = model.model.layers[3].mlp, int(sys.argv[1])
mlp.gate_proj, mlp.up_proj = torch.nn.Linear(64, width, bias=False), torch.nn.Linear(64, width, bias=False)
mlp.down_proj = torch.nn.Linear(width, 64, bias=False)
if "generates" in sys.argv:
    model.generate(torch.ones(1, 4, dtype=torch.long), min_new_tokens=12, max_new_tokens=12)
    sys.exit()
text = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(200, (200, 32))]
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        max_steps=10,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        gradient_checkpointing=True,
        report_to="none",
        disable_tqdm=True,
        use_cpu=True,
    )
    Trainer(model, arguments, train_dataset=text).train()
