"""What a secret looks like, and what stands in its place.

Results are compared and stored as they came, and masked as they are written out: text by
`printable`, JSON here, and tables by `masked_data`. `upload` runs this without polars.
"""

import hashlib
import json
import re
from functools import cache
from typing import Any

MASK = "***"
# A mask in a name carries a tag. One for a short secret is too short to single out a password.
_TAGGED = re.compile(r"\*\*\*~[0-9a-fA-F]{4}")
_SHORT_SECRET, _SHORT_TAG, _LONG_TAG = 16, 4, 10
# So far beyond a cut is read, to find the end of a secret that the cut would split.
_REACH = 2000

_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----\n?).+?(?=\n?-----END |\Z)", re.DOTALL
)
_KNOWN_TOKEN = re.compile(
    r"""
    (?:(?<![A-Za-z0-9])|(?<=%3[AD])|(?<=%20)|(?<=\\n))
    (?: gh[pousr]_[A-Za-z0-9]{20}[\w.-]* | ghs_\d+_[\w.-]{20,} | github_pat_\w{20,}
      | gl(?:pat|rt|dt|cbt)-[\w-]{16,} | pbt_[0-9a-f]{40,}
      | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16} | AIza[\w-]{30,} | ya29\.[\w-]{20,}
      | xox[abeprs]-[\w-]{10,} | xapp-\d-[\w-]{10,}
      | (?:hf|npm)_[A-Za-z0-9]{30,} | pypi-Ag[\w-]{20,} | dckr_pat_[\w-]{16,}
      | (?<![_-])sk-(?=[\w-]{0,80}[A-Za-z0-9]{16})[\w-]{20,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,}
      | hv[sb]\.[\w-]{20,} | SG\.[\w-]{16,}\.[\w-]{16,}
      | (?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?
      # As they stand in a platform's name, which is an artifact's in lower case and with hyphens.
      | (?:gh[pousr]|github-pat|dckr-pat|hf|npm|ya29|hv[sb]|[sr]k-live)-
        (?![0-9a-f]{20})(?=[a-z]*\d)[a-z0-9]{20}[\w-]*
      | akia[a-z0-9]{16} | aiza[\w-]{30,} | eyj(?=[a-z]*\d)[a-z0-9]{16}[\w-]*
    ) (?:\.[\w-]{16,})*""",
    re.VERBOSE | re.ASCII,
)
# In each of these, the first group stays and the rest of the match goes.
_AFTER_A_LABEL = re.compile(
    r"""
      (://[^\s/:@]{0,100}:) [^\s/]{1,2000}(?=@)
    | (https?://) [\w-]{20,200}(?=@)
    | (hooks\.slack\.com/services/ | discord(?:app)?\.com/api/webhooks/) [\w/-]+
    | ([?&;](?:[\w-]{0,30}(?:signature|credential|token|secret|password|api_?key)|sig|key|jwt)=)
      [^\s&"'<>]+
    | (authorization["']?\s{0,3}[:=]\s{0,3}["']?(?:bearer|basic|token)\ ) [^\s"']+
    | (\bbearer\ ) (?=[\w.~+/-]{0,100}\d)[\w.~+/=-]{16,}
    | (\bcurl\ .{0,200}?(?:-u|--user)[ =]["']?[^\s:"']{1,100}:) [^\s"']+
    | (\blogin\ .{0,200}?\ -p\ |\bsshpass\ -p\ ?|--(?:password|token|api-key)\ ) (?!-)\S+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ASSIGNED = re.compile(
    r"""
    (?P<label>
      (?: (?P<password>password|passwd|passphrase|(?-i:_PASS|_PWD))
        | secret | token | credentials? | _auth | authorization | cookie
        | (?:api|access|account|private|secret|signing|license|encryption|deploy)[_-]?key
        | (?-i:_KEY|_PAT) )
      ["']? (?P<sign>=|:\ {0,3}|\ {1,3}=\ {1,3}) (?P<quote>["'])? )
    (?P<value> (?(quote)[^"'\n]{1,4000}|[^\s"',;:=()\[\]{}<>][^\s"',;()\[\]{}<>]*) )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The two patterns above are slow, and match only where one of these is.
_LABELS = re.compile(
    "://|hooks|sig|cred|token|secret|pass|key|jwt|auth|bearer|curl |login |_pwd|_pat|cookie"
)
LONG_WORD = re.compile(r"[A-Za-z0-9+/]{32,}={0,2}")
_READABLE = re.compile(r"[A-Z]?[a-z]{3,}")
_MIXED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)")
_HEX = re.compile(r"[0-9a-f]{12,}")
# A tokenizer's token, such as <|endoftext|>, [CLS] or ▁the, or a name in code, such as self.eos.
_NO_CREDENTIAL = re.compile(r"<.*>|\[.*\]|[▁Ġ].*|[a-z_]+(?:\.[a-z_]+)+")
# A column is searched far faster for signs of a secret than with the patterns above. A random word
# is long and has seven capitals. Whatever the other patterns change holds one of `OTHER_SIGNS`.
MANY_CAPITALS = r"(?:[A-Z][a-z0-9+/]*){7}"
OTHER_SIGNS = "|".join(
    [
        r"PRIVATE KEY|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|cbt)-|AKIA|ASIA|ABIA|ACCA|AIza|ya29\.",
        r"xox.-|xapp-|pbt_|hf_|npm_|pypi-Ag|dckr_pat_|sk-|[sr]k_(?:live|test)_|hv[sb]\.|SG\.|eyJ",
        r"(?:gh[pousr]|-pat|hf|npm|ya29|hv[sb]|k-live)-[a-z0-9]{20}|akia|aiza|eyj|://.*@",
        r"(?i:hooks|bearer |curl |login |sshpass|--(?:password|token|api-key) )",
        r"(?i:(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|auth(?:orization)?|cookie"
        r"""|key|_pat|sig(?:nature)?|jwt)["']?\s{0,3}[:=])""",
    ]
)

# The columns and keys that tell one thing from another. Any other is masked too, without a tag.
NAMES = frozenset(
    {
        *("platform", "group", "file", "class", "name", "case", "variant", "metric"),
        *("path", "reference_path", "source", "reference", "against", "comparisons", "runner"),
        *("platforms", "suite_platforms", "test_config", "test_file", "test_class", "test_name"),
    }
)
# Keys that may label their value as a secret. A package's name, such as tiktoken, does not.
_LABEL = re.compile(r"[A-Z0-9_]+|(?i:(?:.*[_-])?(?:password|passwd|secret|token|api[_-]?key))")


def mask(text: str) -> str:
    """The text without its secrets. Commit SHAs, digests, paths and earlier masks stay."""
    text = _KNOWN_TOKEN.sub(MASK, without_private_keys(text))
    if _LABELS.search(text.lower()):
        text = _AFTER_A_LABEL.sub(_after_label, text)
        text = _ASSIGNED.sub(_masked_value, text)
    return LONG_WORD.sub(lambda found: MASK if _is_random(found[0]) else found[0], text)


def without_private_keys(text: str) -> str:
    return _PRIVATE_KEY.sub(_after_label, text) if "PRIVATE KEY" in text else text


def mask_name(name: str) -> str:
    """The name without its secrets, and with a tag that tells it from names with other secrets."""
    if (shown := mask(name)) == name:
        return name
    length = _SHORT_TAG if len(name) - len(shown) < _SHORT_SECRET else _LONG_TAG
    tag = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:length]
    before, _, after = shown.rpartition(MASK)
    return f"{before}{MASK}~{tag}{after}"


def is_meant(name: str, asked: str) -> bool:
    """Whether this is the name that was asked for, which a link gives as it was masked."""
    return name == asked or (MASK in asked and mask_name(name) == asked)


def shortened(text: str, width: int) -> str:
    """The start of a text. A secret that the cut would split, and so disguise, is masked first."""
    return mask(text[: width + _REACH])[:width] if splits_secret(text, width) else text[:width]


def splits_secret(text: str, cut: int) -> bool:
    if cut >= len(text):
        return False
    before, after = text[max(cut - _REACH, 0) : cut], text[cut : cut + _REACH]
    whole = mask(before + after)
    return whole != before + after and whole != mask(before) + mask(after)


def _after_label(found: re.Match[str]) -> str:
    label = found[found.lastindex or 0]
    return found[0] if _TAGGED.match(found[0], len(label)) else label + MASK


def _masked_value(found: re.Match[str]) -> str:
    """Prose such as `Unexpected token: identifier` has the shape of an assignment too."""
    value = found["value"]
    is_word = value.replace("_", "").rstrip(".").isalpha()
    if (
        value.startswith("$")
        or value.lower() in ("none", "null", "true", "false")
        or _TAGGED.match(value)
    ):
        is_secret = False
    elif found["password"]:
        is_secret = found["sign"] == "=" or bool(found["quote"]) or not is_word
        is_secret = is_secret or (len(value) >= 8 and found.end() == len(found.string))
    elif "token" in found["label"].lower() and _is_vocabulary(value):
        is_secret = False
    else:
        is_variable = found["label"].isupper()
        is_secret = len(value) >= 8 and (is_variable or len(value) >= 20 or not is_word)
    return found["label"] + MASK if is_secret else found[0]


def _is_vocabulary(value: str) -> bool:
    words = value.split()
    is_prose = len(words) > 1 and all(word.strip(".,!?").isalpha() for word in words)
    return is_prose or _NO_CREDENTIAL.fullmatch(value.strip()) is not None


def _is_random(word: str) -> bool:
    """Base64 of random bytes is mixed in case and has few runs of lower-case letters."""
    word = _HEX.sub("", word)
    readable = sum(map(len, _READABLE.findall(word)))
    return (
        len(word) >= 32
        and _MIXED.match(word) is not None
        and readable < len(word) * 0.5
        and word.count("/") < len(word) / 9
        and sum(map(str.isupper, word)) > len(word) / 5
    )


class MaskedList(list[Any]):
    """Made from a masked table, and too long to go through again."""


def masked_json(data: Any, **options: Any) -> str:
    return json.dumps(masked_data(data), **options)


def masked_data(data: Any) -> Any:
    """A copy of nested dicts, lists and tuples. Subclasses of `str`, such as HTML, stay."""
    as_text, as_name = cache(mask), cache(mask_name)
    is_label = cache(lambda key: _LABEL.fullmatch(str(key)))

    def walk(part: Any, is_name: bool) -> Any:
        if type(part) is str:
            return as_name(part) if is_name else as_text(part)
        if isinstance(part, list | tuple) and not isinstance(part, MaskedList):
            return [walk(item, is_name) for item in part]
        if isinstance(part, dict):
            return {walk(k, True): value_of(k, v, is_name) for k, v in part.items()}
        return part

    def value_of(key: Any, value: Any, is_name: bool) -> Any:
        shown = walk(value, is_name or key in NAMES)
        if type(shown) is str and is_label(key) and MASK not in shown:
            return MASK if as_text(f'{key}="{shown}"').startswith(f'{key}="{MASK}') else shown
        return shown

    return walk(data, False)
