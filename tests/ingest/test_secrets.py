"""Tags reach pages and pull requests, so a secret never becomes one."""

import json

from tests.builders import allocation_log

LOG = allocation_log({"a/x": 100})
HIDDEN = "s3cr3t-Value"
SECRET_KEYS = """hf_token hfToken HF_TOKEN token hub_token use_auth_token api_key apiKey wandb.api-key WANDB_API_KEY
    password db_passwd aws_secret_access_key client_secret private_key credentials slack_webhook_url
    github_pat sas_token mlflow_tracking_token openai_key""".split()  # noqa: SIM905
SECRET_VALUES = [
    f"postgresql://ada:{HIDDEN}@db.example/runs",
    f"redis://:{HIDDEN}@cache.example",
    f"https://data.example/set.tar?sv=1&sig={HIDDEN}",
    f"https://data.example/set.tar?X-Amz-Signature={HIDDEN}",
    f"train.py --lr 0.1 --hf_token {HIDDEN}",
    f"train.py --api-key={HIDDEN}",
    *(f"train.py --{key} {HIDDEN} --lr 0.1" for key in SECRET_KEYS),
    *(f"train.py lr=0.1 {key}='{HIDDEN}'" for key in SECRET_KEYS),
    f"https://discord.com/api/webhooks/1/{HIDDEN}",
    "hf_" + "aB" * 17,
]
HARMLESS = {
    "max_tokens": "512",
    "max_token": "100000",
    "launch": "train.py --use_auth_token --eos_token endoftext --text_key content max_token=100000",
    "tokens_per_batch": "4194304",
    "tokenizer": "meta-llama/Llama-3.1-8B",
    "pad_token": "<pad>",
    "eos_token": "endoftext",
    "bos_token_id": "128000",
    "num_experts_per_token": "2",
    "num_key_value_heads": "8",
    "text_key": "content",
    "use_auth_token": "true",
    "author": "ada",
    "data": "s3://bucket/sets/a@v2",
    "repo": "ssh://git@code.example:22/model.git",
}


def test_secrets_are_known_by_key_or_value(load, db, rows):
    secrets = {"env": dict.fromkeys(SECRET_KEYS, HIDDEN), "arg": dict(enumerate(SECRET_VALUES))}
    outcome = load({"outputs.txt": LOG, "config.json": json.dumps(HARMLESS | secrets)})
    assert rows("select tags from runs") == [(HARMLESS,)]
    assert "env.hf_token" in outcome.messages[0] and HIDDEN not in str(rows("from problems"))
    assert not [
        path for path in db.path.rglob("*") if path.is_file() and HIDDEN.encode() in path.read_bytes()
    ]


def test_a_broken_config_is_not_quoted(load):
    outcome = load({"outputs.txt": LOG, "hparams.yaml": f"lr: 0.1\ntoken: {HIDDEN}: [\n"})
    assert outcome.messages[0].endswith("hparams.yaml gave no tags: it is no valid YAML at line 2.")
