"""Mutate valid specs at random. Each must be refused with a located message, or load and survive a round trip.

For a long run: python -m tests.spec.fuzz SECONDS [FIRST_SEED]
"""

import random
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import yaml

from enetcli.errors import InputError
from enetcli.spec import Spec, dump_spec, load_spec
from enetcli.spec.document import read_document
from tests.spec.samples import ALL

WORD = re.compile(r"[\w.-]+")
WORDS = sorted({word for text in ALL for word in WORD.findall(text)})
ODD = [
    *(
        "",
        "null",
        "~",
        "[]",
        "{}",
        "[[]]",
        "[null]",
        "[null, null]",
        "{a: b}",
        "[{}]",
        "''",
        '"\\0"',
        '"\\n"',
        '"\\x85"',
    ),
    *("0", "-0", "-1", "1", "0.5", "1e999", "1e-999", "nan", ".inf", "9" * 5000, "1_0", "0x1f", "٣", "😀", "é" * 300),
    *("true", "false", "*banded", "&a [*a]", "&banded x", "!!str", "!!set {}", "!x", "<<", "? a", "|", ">", "%", "---"),
    *(
        "lambda_",
        "in_",
        "l1_ratio",
        "2025-02-30",
        "~/a",
        "~x/a",
        "..",
        "/",
        "a//",
        '"[a"',
        '"{0}"',
        '"\\ud800"',
        "idna",
    ),
]
BYTES = [bytes([byte]) for byte in b"\0\t\r\n \"'#&*!,-:?[]{}\\\xff\xc3"] + [b"\xef\xbb\xbf", b"\xe2\x80\xa8"]
TREES = [read_document(text.encode(), "").content for text in ALL]


def slots(tree):
    """Every (container, key) in a tree."""
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    return [slot for key in keys for slot in [(tree, key), *slots(tree[key])]]


def copied(tree):
    if isinstance(tree, dict):
        return {key: copied(value) for key, value in tree.items()}
    return [copied(value) for value in tree] if isinstance(tree, list) else tree


def mutate_tree(rng):
    """Still YAML, so that the schema and the rules are reached."""
    tree = copied(rng.choice(TREES))
    for _ in range(rng.randint(1, 4)):
        container, key = rng.choice(slots(tree) or [({"": ""}, "")])
        donor, name = rng.choice(slots(rng.choice(TREES)))
        action = rng.randrange(5)
        if action == 0:
            del container[key]
        elif action == 1:
            container[key] = copied(rng.choice([donor[name], None, [], {}, [container[key]]]))
        else:  # a graft where such a key belongs, when there is such a place
            kin = [c for c, k in slots(tree) if isinstance(c, dict) and isinstance(donor, dict) and k in donor]
            home = rng.choice(kin or [container])
            if isinstance(home, dict):
                home[str(name)] = copied(donor[name])
            else:
                home.append(copied(donor[name]))
    return yaml.dump(tree, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), default_flow_style=None).encode()


def mutate_words(rng):
    text = rng.choice(ALL)
    for _ in range(rng.randint(1, 3)):
        word = rng.choice(list(WORD.finditer(text)))
        text = text[: word.start()] + rng.choice(rng.choice([WORDS, ODD])) + text[word.end() :]
    return text.encode()


def mutate_bytes(rng):
    raw = rng.choice(ALL).encode()
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(raw))
        patch = rng.choice([b"", rng.choice(BYTES), rng.randbytes(2), raw[rng.randint(0, len(raw)) :][:40]])
        raw = raw[:start] + patch + raw[start + rng.choice([0, 0, 1, 1, 5, 40, len(raw)]) :]
    return raw


def run_case(seed, folder):
    rng = random.Random(seed)
    path = folder / "fuzz.yaml"
    path.write_bytes(rng.choice([mutate_tree, mutate_words, mutate_bytes])(rng))
    try:
        spec = load_spec(path)
    except InputError as error:
        assert str(error).startswith(f"{path}:") and str(error).replace("\n", "").isprintable(), str(error)
        return "refused"
    assert spec.tuning.grid
    assert Spec.model_validate(spec.model_dump(mode="json", by_alias=True)) == spec
    path.write_text(dump_spec(spec), encoding="utf-8")
    assert load_spec(path) == spec
    return "loaded"


def main(seconds, seed=0):
    counts = Counter(crashed=0)
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            try:
                counts[run_case(seed, Path(folder))] += 1
            except Exception:
                counts["crashed"] += 1
                print(f"seed {seed}: {traceback.format_exc(limit=-2)}", flush=True)
            seed += 1
    print(dict(counts))
    return counts["crashed"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
