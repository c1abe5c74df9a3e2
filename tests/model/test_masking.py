import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.masked_data import FEW_ROWS, masked_rows
from bot.model.masking import mask, mask_name, shortened

RANDOM = "q7Zk2LmX9vB4nR8tYc1Wd5Hs3Jf6Gp0AeUiOxNbV"


def in_a_long_column(text):
    return masked_rows(pl.DataFrame({"text": [text] + [None] * FEW_ROWS}))["text"][0]


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("using {}", "ghs_" + RANDOM),
        ("cuda-{}", "ghp-" + RANDOM.lower()),
        ("cuda-{}", "hf-" + RANDOM.lower()),
        ("{}.xml", f"glpat-{RANDOM}--ya29.{RANDOM[:24]}"),
        ("using {}", "sk-proj-" + RANDOM),
        ("using {}", "sk-" + "0123456789abcdef" * 2),
        ("using {}", "github_pat_" + RANDOM),
        ("id {} refused", "AKIA" + "Q7ZK2LMX9VB4NR8T"),
        ("jwt {}", "eyJhbGciOiJI.eyJzdWIiOiIx.c2lnbmF0dXJl"),
        ("https://ci:{}@git.example/repo", "hunter2"),
        ("postgres://ci:{}@db.example/x", "p@ss"),
        ("https://blob.example/a?sv=1&sig={}&se=2", "abc%2Fdef"),
        ("https://s3.example/a?X-Amz-Signature={}", "0123456789abcdef" * 4),
        ("Authorization: Basic {}", "dXNlcjpwdw=="),
        ("DB_PASSWORD={} ./run", "swordfish"),
        ("NPM_TOKEN: {}", "0123456789abcdef0123"),
        ('{{"client_secret": "{}"}}', "abc-123-def"),
        ("pad_token='<{}>'", "ghp_" + RANDOM),
        ("access_token='{}'", "abc-123-def"),
        ("password='{}'", "<hunter2>"),
        ("docker login -u ci -p {} registry.example", "hunter2"),
        ("curl -u ci:{} https://x.example", "hunter2"),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "short"),
        ("{}", RANDOM + "/" + RANDOM[::-1]),
    ],
)
def test_a_secret_is_masked(template, secret):
    assert mask(template.format(secret)) == template.format("***")
    assert in_a_long_column(template.format(secret)) == template.format("***")

    name = mask_name(template.format(secret))
    assert secret not in name and "***~" in name
    assert mask(name) == mask_name(name) == name


@pytest.mark.parametrize("secret", [f"ghp_{RANDOM}", f"postgres://ci:{RANDOM[:12]}@db", RANDOM])
def test_a_cut_leaves_no_part_of_a_secret(secret):
    text = f"could not use {secret} here"
    assert [n for n in range(len(text)) if RANDOM[:3] in mask(shortened(text, n))] == []


@pytest.mark.parametrize(
    "text",
    [
        "commit 9f3c2ab41d07e29f3c2ab41d07e29f3c2ab41d07 sha256:" + "ab12" * 16,
        "test_auth.py::TestToken::test_password_is_rejected_float32 FAILED",
        "DynamicShapesAotAutogradFallbackTests2DConv::test_sk-learn_compat_with_long_name",
        "/home/runner/work/LLVM/build/lib/Target/AMDGPU/CMakeFiles/LLVMAMDGPUCodeGen2",
        "undefined symbol: _ZN3c104cuda20CUDACachingAllocator9allocatorE",
        "_ZNK3c1010TensorImpl36is_contiguous_nondefault_policy_implENS_12MemoryFormatE",
        "_ZN2at4_ops5zeros4callEN3c108ArrayRefINS2_6SymIntEEESt8optionalINS2_10ScalarTypeEE",
        "SyntaxError: Unexpected token: identifier",
        "git@github.com:org/repo.git ssh://git@host.example:22/repo",
        "assert Config(pad_token='<|endoftext|>') == Config(pad_token='[PAD_0001]')",
        '{"bos_token": "<|begin▁of▁text|>", "EOS_TOKEN": "</s_answer>", "token": "▁inter-op"}',
        "encode(stop_token=tokenizer.eos_token, start_token='Once upon a time')",
        "https://github.com/org/sk-2024-notes-and-long-examples/actions/runs/30000000001",
        "linux-npm-" + "9f3c2ab41d" * 4 + " hf-transformersintegrationtests",
        "max_token=512 GITHUB_TOKEN=$TOKEN",
    ],
)
def test_ordinary_text_stays(text):
    assert mask(text) == mask_name(text) == text
    assert shortened(text, 30) == text[:30]


@given(st.text(), st.text())
def test_a_token_is_masked_whatever_surrounds_it(before, after):
    masked = mask(f"first line\n{before} ghp_{RANDOM} {after}")
    assert not any(RANDOM[start : start + 8] in masked for start in range(0, len(RANDOM), 8))
    assert masked.startswith("first line\n")


LABELS = "password _PASS _PWD secret token _auth cookie api_key _KEY _PAT sig jwt credentials"
STARTS = "ghp_ ghs_1_ glpat- AKIA AIza ya29. xoxb- xapp-1- hf_ sk- rk_live_ hvs. dckr_pat_ bearer"


@given(
    st.sampled_from(["", "?", "--"]),
    st.sampled_from([*LABELS.split(), *STARTS.split()]),
    st.sampled_from(["", "=", ": ", " = ", "': '", " "]),
    st.integers(4, 40),
)
def test_a_column_is_masked_as_its_texts_are(lead, label, sign, length):
    text = lead + label + sign + RANDOM[:length]
    assert masked_rows(pl.DataFrame({"text": [text, None]}))["text"].to_list() == [mask(text), None]
    assert in_a_long_column(text) == mask(text)


def test_an_upload_token_is_found_in_a_long_column():
    token = "pbt_" + "0123456789abcdef" * 3
    rows = pl.DataFrame({"message": [*map(str, range(99)), f"bad upload {token}"]})
    assert masked_rows(rows)["message"][-1] == "bad upload ***"
