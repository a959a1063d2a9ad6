"""Hashed features of a message: its words, their spelling, and its cues in order."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .lexicon import find_cues, run_starts
from .sentences import OPEN, split_sentences

BUCKET_BITS = 17
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CUE_REACH = 4
_MESSAGE_START, _SENTENCE_START, _SENTENCE_END, _MESSAGE_END = range(1000, 1004)
_FAMILY_WEIGHTS = {"spelling": 0.5, "words": 1.0, "cues": 1.0}

Hashes = NDArray[np.uint64]
Indices = NDArray[np.int64]


class Items(NamedTuple):
    """Letters, words, cues or hashes of them, each with its sentence."""

    hashes: Hashes
    sentence: Indices

    def where(self, mask: NDArray[np.bool_]) -> "Items":
        return Items(self.hashes[mask], self.sentence[mask])


class Features(NamedTuple):
    family: str
    message: Indices
    bucket: Indices
    value: NDArray[np.float64]


def extract_features(texts: pl.Series) -> Iterator[Features]:
    """Sparse features of one or more messages, none null. No feature depends on another message."""
    sentences = split_sentences(texts)
    tokens, message = sentences["tokens"], sentences["message"].to_numpy().astype(np.int64)
    letters, words = _letters_and_words(tokens)
    cue_sentence, cue = find_cues(sentences)
    cues = Items(cue.astype(np.uint64), cue_sentence)
    place = np.arange(len(message)) - run_starts(message)[message]
    families = {
        "spelling": (words, [_grams(letters, message, (0, 1, 2, 3))]),
        "words": (words, [words, *_phrases(words, message)]),
        "cues": (cues, [*_cue_grams(cues, message, opening=place == 0), *_phrases(cues, message)]),
    }
    kinds = count(1)
    for family, (items, grams) in families.items():
        # A long sentence must not outshout a short one, and the verdict mostly comes first.
        length = np.bincount(items.sentence, minlength=len(message))
        value = _FAMILY_WEIGHTS[family] / np.sqrt(length + 2.0) / (1 + place / 2)
        for hashes, sentence in grams:
            bucket = _mix(hashes, np.uint64(next(kinds))) >> np.uint64(64 - BUCKET_BITS)
            yield Features(family, message[sentence], bucket.astype(np.int64), value[sentence])


def _mix(hashes: Hashes, more: Hashes | np.uint64) -> Hashes:
    """Plain 64-bit arithmetic, so that it is the same on every machine and in every version of every library."""
    mixed = hashes * _MULTIPLIER + more
    return (mixed ^ (mixed >> np.uint64(29))) * _MULTIPLIER


def _letters_and_words(tokens: pl.Series) -> tuple[Items, Items]:
    letters = np.frombuffer(tokens.str.join("").item().encode("utf-32-le"), "<u4").astype(np.uint64)
    sentence = np.repeat(np.arange(len(tokens)), tokens.str.len_chars().to_numpy())
    starts = np.flatnonzero(letters == ord(OPEN))
    place = np.arange(len(letters)) - np.repeat(starts, np.diff(starts, append=len(letters)))
    words = np.add.reduceat(_mix(letters, place.astype(np.uint64)), starts)
    return Items(letters, sentence), Items(words, sentence[starts])


def _grams(items: Items, message: Indices, offsets: tuple[int, ...]) -> Items:
    """A hash of the items at these offsets from each place, where they all lie in one message."""
    places = max(len(items.hashes) - offsets[-1], 0)
    hashes = items.hashes[:places]
    for offset in offsets[1:]:
        hashes = _mix(hashes, items.hashes[offset : offset + places])
    owner = message[items.sentence]
    return Items(hashes, items.sentence[:places]).where(owner[:places] == owner[offsets[-1] :])


def _framed(items: Items, message: Indices) -> Items:
    """The items with a mark before and after each sentence, so that "Thanks." differs from "Thanks. Now…"."""
    lengths = np.bincount(items.sentence, minlength=len(message)) + 2
    ends = np.cumsum(lengths)
    hashes = np.empty(ends[-1], np.uint64)
    hashes[ends - lengths] = np.where(np.diff(message, prepend=-1), _MESSAGE_START, _SENTENCE_START)
    hashes[ends - 1] = np.where(np.diff(message, append=-1), _MESSAGE_END, _SENTENCE_END)
    hashes[np.arange(len(items.hashes)) + 2 * items.sentence + 1] = items.hashes
    return Items(hashes, np.repeat(np.arange(len(message)), lengths))


def _phrases(items: Items, message: Indices) -> list[Items]:
    framed = _framed(items, message)
    return [_grams(framed, message, (0, 1)), _grams(framed, message, (0, 1, 2))]


def _cue_grams(cues: Items, message: Indices, *, opening: NDArray[np.bool_]) -> list[Items]:
    """Single cues, and pairs of them with any plain words between."""
    cues = cues.where(cues.hashes != 0)
    framed = _framed(cues, message)
    pairs = [_grams(framed, message, (0, reach)) for reach in range(1, _CUE_REACH + 1)]
    near = Items(np.concatenate([pair.hashes for pair in pairs]), np.concatenate([pair.sentence for pair in pairs]))
    return [cues, cues.where(opening[cues.sentence]), pairs[0], near]
