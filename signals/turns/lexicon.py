"""Read sentences as sequences of cues, such as `still not works`, which mean the same in every language.

Each file in `cues/` has lines of `cue: phrase | phrase | stem*`. The longest phrase at a place wins.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .sentences import CLOSE, OPEN, phrase_tokens

CUE_FOLDER = Path(__file__).parent / "cues"
PLAIN_WORD, DENIED = "word", "denied"


@dataclass(frozen=True)
class Lexicon:
    cues: list[str]
    phrases: pl.Series
    numbering: pl.Enum
    meanings: NDArray[np.int64]  # phrase, language: the cue
    votes: NDArray[np.int64]  # phrase, language: how much the phrase speaks for the language


@cache
def load_lexicon() -> Lexicon:
    # English comes first, so that it wins ties.
    files = sorted(CUE_FOLDER.glob("*.txt"), key=lambda file: (file.stem != "en", file.stem))
    entries = pl.concat(read_entries(file).with_columns(language=number) for number, file in enumerate(files))
    cues = [PLAIN_WORD, DENIED, *sorted(set(entries["cue"]) - {PLAIN_WORD})]
    # A phrase stands before its own beginning, so the longest is found. OPEN alone stands for any other word.
    phrases = pl.concat([pl.Series("phrase", [OPEN]), entries["phrase"].unique()]).sort(descending=True)
    numbering = pl.Enum(phrases)
    phrase = entries["phrase"].cast(numbering).to_physical().to_numpy()
    cue = entries["cue"].cast(pl.Enum(cues)).to_physical().to_numpy()
    language = entries["language"].to_numpy()

    meanings = np.zeros((len(phrases), len(files)), np.int64)
    # English and other scripts count in any message. The rest do not: "top" praises in German, but not in English.
    shared = (language == 0) | ~entries["phrase"].str.contains("[a-z]").to_numpy()
    listed, first = np.unique(phrase[shared], return_index=True)
    meanings[listed] = cue[shared][first, None]
    meanings[phrase, language] = cue
    votes = np.zeros_like(meanings)
    votes[phrase, language] = 12 // np.bincount(phrase)[phrase]
    votes[:, [file.stem for file in files].index("symbols")] = 0
    return Lexicon(cues, phrases, numbering, meanings, votes)


def find_cues(sentences: pl.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The sentence and the cue of each phrase, in order. A run of one cue, or of plain words (0), counts once."""
    lexicon = load_lexicon()
    found = sentences["tokens"].str.extract_many(lexicon.phrases.implode(), leftmost=True)
    phrase = found.explode(empty_as_null=False).cast(lexicon.numbering).to_physical().to_numpy()
    sentence = np.repeat(np.arange(len(found)), found.list.len().to_numpy())
    message = sentences["message"].to_numpy()[sentence]
    # "No" refuses in English, negates in Spanish and means "in the" in Portuguese.
    language = np.add.reduceat(lexicon.votes[phrase], run_starts(message)).argmax(axis=1)
    cue = lexicon.meanings[phrase, language[message]]
    kept = run_starts(sentence * len(lexicon.cues) + cue)
    return sentence[kept], _negate(sentence[kept], cue[kept], lexicon)


def _negate(sentence: NDArray[np.int64], cue: NDArray[np.int64], lexicon: Lexicon) -> NDArray[np.int64]:
    """Turn "does not look good" and "funktioniert leider nicht" into one cue, so that nothing of the praise is left."""

    def among(*names: str) -> NDArray[np.bool_]:
        return np.array([name in names for name in lexicon.cues])[cue]

    def beside(mask: NDArray[np.bool_], step: int) -> NDArray[np.bool_]:
        """Whether the mask holds one place earlier (1) or later (-1) in the same sentence."""
        return np.roll(mask, step) & ~(opens if step == 1 else np.roll(opens, -1))

    opens = np.diff(sentence, prepend=-1) != 0
    between = among(PLAIN_WORD, "very", "even", "looks", "is", "that", "does", "still", "sadly", "now", "i")
    negator = among("not", "nothing")
    after_negator = beside(negator | among("no", "gone", "dont"), 1)
    for _ in range(2):
        after_negator |= beside(after_negator & between, 1)
    before_negator = beside(negator, -1)
    before_negator |= beside(before_negator & between, -1)
    verb = among("works", "helped", "like", "fixed")
    denied = (after_negator & (verb | among("great", "good", "better", "right"))) | (before_negator & verb)
    return np.where(denied, lexicon.cues.index(DENIED), cue)


def run_starts(values: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))


def read_phrases(file: Path) -> list[tuple[str, str]]:
    """Each cue and phrase of a file, as written."""
    lines = [line.split(": ", 1) for line in file.read_text(encoding="utf-8").splitlines()]
    return [(cue, phrase) for cue, phrases in lines for phrase in phrases.split(" | ")]


def read_entries(file: Path) -> pl.DataFrame:
    """Each `cue` and `phrase` of a file, as tokens."""
    rows = read_phrases(file)
    written = pl.col("phrase")
    whole = phrase_tokens(written)
    phrase = pl.when(written.str.ends_with("*")).then(whole.str.strip_suffix(CLOSE)).otherwise(whole)
    entries = pl.DataFrame(rows, schema=["cue", "phrase"], orient="row").with_columns(phrase=phrase)
    return entries.unique("phrase", keep="first", maintain_order=True)
