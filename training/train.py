"""Train the default turn classifier: `python -m training.train FEEDBACK_FOLDER`."""

import argparse
from pathlib import Path

from tautrace.signals.turns.model import WEIGHTS_FILE

from .examples import written_examples
from .fit import blend, fit_parts, training_set


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("feedback", type=Path, help="the folder that holds hwu64, goemotions and premo")
    written = written_examples()
    examples = training_set(written, parser.parse_args().feedback)
    blend(fit_parts(examples)).save()
    print(f"Trained on {len(written):,} written examples, {len(examples):,} in all.")
    print(f"Wrote {WEIGHTS_FILE.name} ({WEIGHTS_FILE.stat().st_size:,} bytes). Now raise VERSION in classifier.py.")


if __name__ == "__main__":
    main()
