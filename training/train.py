"""Fine-tunes a model on what `ibeam dataset` exported, for `ibeam models import`."""

import argparse
import os
import sys
from pathlib import Path

from examples import BadInput, read_examples


def above_zero(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("give a number above 0")
    return float(text)


def count(text: str) -> int:
    return int(above_zero(str(int(text))))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("datasets", nargs="+", type=Path, help="files that `ibeam dataset` wrote")
    add("--out", required=True, type=Path, help="a new folder for the model")
    add("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub repository or a folder")
    add("--epochs", type=above_zero, default=2.0, help="passes over the examples")
    add("--minutes", type=above_zero, help="end sooner, with the learning rate brought down in time")
    add("--max-tokens", type=count, default=4096, help="a longer example keeps the replies that fit")
    add("--batch", type=count, default=4, help="examples in a step")
    add("--rank", type=count, default=16, help="of the LoRA adapters")
    add("--learning-rate", type=above_zero, default=1e-3, help="at its peak; large models want less")
    add("--seed", type=int, default=1, help="for the order of examples, and the adapters")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    # TRL reports each run to the hub unless this is set before it is imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        if options.out.exists():
            raise BadInput(f"{options.out} exists; delete it, or give another --out")
        examples = [example for path in options.datasets for example in read_examples(path)]
        from tuning import tune

        tune(examples, options)
    except (BadInput, OSError) as error:
        sys.exit(f"train.py: {error}")


if __name__ == "__main__":
    main()
