"""The nearest spelling of a name, for messages about one that was not found."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

LONGEST_COMPARED = 120
"""Characters of a word that are compared, since the comparison takes quadratic time."""
FEWEST_LETTERS, NEAR = 3, 0.75
"""A misspelling has at least so many letters, and shares this part of them with the word, or is the start of it."""


def plain(word: str) -> str:
    """Return a name without the differences of case and punctuation between R, Python and YAML."""
    return word.casefold().replace(".", "_").replace("-", "_")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a failing command needs it

    spellings = {plain(choice): choice for choice in choices}
    matches = get_close_matches(plain(word[:LONGEST_COMPARED]), spellings, n=1)
    return spellings[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean 'x'?", to be added to a message, or nothing if no choice is near."""
    match = nearest(word, choices)
    return "" if match is None else f" Did you mean {match!r}?"


@lru_cache(1 << 15)
def _word_and_numbers(text: str) -> tuple[str, tuple[str, ...]]:
    """Return a text without its case, accents, spaces and digits; and its numbers, without leading zeros."""
    bare = unicodedata.normalize("NFKD", text[:LONGEST_COMPARED].casefold())
    if not any(map(str.isalpha, bare)):
        return "", (bare.lstrip("0") or bare[:1],)
    return re.sub(r"[\d\s_.'\"\u0300-\u036f]", "", bare), tuple(re.findall(r"0*(\d+)", bare))


def misspelling_of(value: str, texts: Iterable[str]) -> str | None:
    """Return the text that a value was surely meant for, if there is one.

    Texts with other numbers are other values, as R11 is to R12. So are those with another start, as active is to
    inactive, and several that are equally near, as Class A and Class B are to Class C.
    """
    word, numbers = _word_and_numbers(value)
    parsed = ((*_word_and_numbers(text), text) for text in texts)
    alike = {other: text for other, its_numbers, text in parsed if its_numbers == numbers and other[:1] == word[:1]}
    if word in alike or len(word) < FEWEST_LETTERS:
        return alike.get(word)
    from difflib import get_close_matches

    long_enough = [other for other in alike if len(other) >= FEWEST_LETTERS]
    near = {*get_close_matches(word, long_enough, cutoff=NEAR)}
    near |= {other for other in long_enough if other.startswith(word) or word.startswith(other)}
    return alike[near.pop()] if len(near) == 1 else None
