"""Compare candidate classifiers on a seeded quarter of the written examples: `python -m training.compare FOLDER`."""

import argparse
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl
from sklearn.linear_model import LogisticRegression

from tautrace.signals.turns import label_turns
from tautrace.signals.turns.accuracy import class_scores

from .examples import Example, written_examples
from .fit import NETWORK_SHARE, SEED, blend, fit_parts, training_set
from .keywords import keyword_labels

Labeller = Callable[[pl.Series], pl.Series]


def candidates(written: list[Example], feedback: Path, embeddings: str | None) -> Iterator[tuple[str, Labeller]]:
    yield "keywords", keyword_labels
    parts = fit_parts(training_set(written, feedback))
    for name, share in {"linear part": 0, "network": 1, "both": NETWORK_SHARE}.items():
        yield name, partial(label_turns, model=blend(parts, share))
    if embeddings:
        yield "embeddings", _embedding_labeller(written, embeddings)


def _embedding_labeller(written: list[Example], name: str) -> Labeller:
    from sentence_transformers import SentenceTransformer

    encode = SentenceTransformer(name, device="cpu").encode
    regression = LogisticRegression(C=0.3, max_iter=1000).fit(
        encode([example.text for example in written]), [example.label for example in written]
    )
    return lambda texts: pl.Series(regression.predict(encode(texts.to_list())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("feedback", type=Path, help="the folder that holds hwu64, goemotions and premo")
    parser.add_argument("--embeddings", metavar="MODEL", help="also try this model; needs sentence-transformers")
    arguments = parser.parse_args()
    written = written_examples()
    random.Random(SEED).shuffle(written)
    cut = len(written) // 4
    dev = pl.DataFrame(written[:cut], orient="row")
    for name, labeller in candidates(written[cut:], arguments.feedback, arguments.embeddings):
        start = time.process_time()
        predicted = labeller(dev["text"])
        rate = dev.height / (time.process_time() - start)
        f1 = class_scores(dev["label"], predicted)["f1"][-1]
        print(f"{name:18} macro-F1 {f1:.3f}  {rate:8,.0f} messages a CPU second", flush=True)


if __name__ == "__main__":
    main()
