"""No secret is written anywhere, and what is plainly harmless stays."""

import gzip
import random
import shlex
import string
from pathlib import Path

import pytest

from profdb.capture.secrets.masking import masked, masked_code, masked_command
from profdb.model.tags import is_secret

# Only its name can give this away.
PASSWORD = "hunter22"
NAMED = [
    "--password {0}",
    "--db-pass={0}",
    "--opts WANDB.API_KEY {0}",
    "--opts DB.PW {0} SOLVER.LR 0.1",
    "--set wandb.key={0}",
    "+logger.token={0}",
    "--key {0}",
    "-p {0}",
    "-u ada:{0}",
    "HF_TOKEN={0} python train.py",
    "--header 'X-Api-Key: {0}'",
    "--header 'Authorization: Basic {0}'",
    "--header 'Cookie: theme=dark; id={0}'",
    """--config '{{"lr": 0.1, "secret": "two {0}"}}'""",
    """--config "{{'auth': {{'token': '{0}'}}}}" """,
    "--passphrase 'correct horse {0}'",
    "--db postgresql://ada:{0}@db.example/runs",
    "--data 'https://data.example/a.tar?v=1&token={0}'",
    "--dsn 'Server=db;Uid=ada;Pwd={0};'",
]
UNNAMED = [
    "{0}",
    "--anything {0}",
    "--x={0}",
    "login {0}",
    "--url https://{0}@code.example/a",
    "--list a,{0},b",
]
HARMLESS = """python -u train.py --lr 3e-4 --max_tokens 512 --tokenizer meta-llama/Llama-3.1-8B-Instruct
    --model Qwen/Qwen2.5-VL-7B-Instruct --arch Qwen2ForCausalLM resnext101_32x8d --dtype float8_e4m3fn bfloat16
    --out runs/2026-01-02_03-04-05/gpt_350m_bs32_lr3e4_fp8 --size 1920x1080 --seed 1234567890 --text_key content
    optimizer._target_=torch.optim.AdamW --scheduler ReduceLROnPlateau --use_auth_token --eos_token endoftext
    s3://bucket/sets/train-000123-of-003000.tar -p gpu --rdzv-endpoint 127.0.0.1:29500"""


def keys(seed):
    chance, letters = random.Random(seed), string.ascii_letters + string.digits
    alphabets = {
        24: letters,
        40: "0123456789abcdef",
        32: string.ascii_lowercase + string.digits,
        44: letters + "+/",
    }
    return ["".join(chance.choices(alphabet, k=length)) for length, alphabet in alphabets.items()]


def ways_to_run(spelling):
    words = ["python", "train.py", *shlex.split(spelling)]
    return words, ["bash", "-c", shlex.join(words)]


@pytest.mark.parametrize("spelling", NAMED)
def test_a_value_that_is_named_as_a_secret_is_masked(spelling):
    for words in ways_to_run(spelling.format(PASSWORD)):
        command = masked_command(words)
        assert PASSWORD not in command and "python train.py" in command and not is_secret("command", command)


@pytest.mark.parametrize("seed", range(20))
def test_a_generated_key_is_masked_under_any_name(seed):
    for key in keys(seed):
        assert is_secret("note", key) and key[-12:] not in masked_code(f'connect("{key}")  # or {key}')
        for spelling in (*NAMED, *UNNAMED):
            for words in ways_to_run(spelling.format(key)):
                command = masked_command(words)
                assert key not in command and not is_secret("command", command)


def test_what_is_plainly_harmless_stays():
    assert masked_command(HARMLESS.split()) == " ".join(HARMLESS.split())
    tags = {
        "git.commit": keys(0)[1],
        "git.subject": "Fix the token count, and fuse the backward pass again",
        "mlflow.url": f"http://localhost:5000/#/experiments/7/runs/{keys(0)[1][:32]}",
        "version.torch": "2.4.0a0+3bcc3cddb5.nv24.07",
        "device": "NVIDIA A100-SXM4-80GB",
    }
    assert {key: masked(value, key) for key, value in tags.items()} == tags


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ('login(token="abcdefghijk")', 'login(token="***")'),
        ("os.environ['WANDB_KEY'] = 'hunter'", "os.environ['WANDB_KEY'] = '***'"),
        ('key = os.getenv("API_KEY", "hunter")', 'key = os.getenv("API_KEY", "***")'),
        (
            'get(url, headers={"Authorization": f"Bearer hunter"})',
            'get(url, headers={"Authorization": f"***"})',
        ),
        ("connect()  # password: hunter", "connect()  # password: ***"),
        ("token, key = batch['token'].to('cuda'), self.k_proj(x)  # one token each", None),
        ("password = settings.password", None),
        ("self.norm = Lfm2RMSNorm(width)", None),
    ],
)
def test_only_values_are_masked_in_code(line, kept):
    assert masked_code(line) == (kept or line)


@pytest.mark.slow
def test_the_kept_folder_and_the_store_have_no_secret(record, db):
    key = keys(0)[0]
    record("small.py", 9, "--opts", "WANDB.API_KEY", key, "--password", PASSWORD, options=["--keep", "kept"])
    assert db.runs().column("tags")[0]["command"].endswith("9 --opts WANDB.API_KEY *** --password ***")
    for path in filter(Path.is_file, Path().rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert key.encode() not in content and PASSWORD.encode() not in content
