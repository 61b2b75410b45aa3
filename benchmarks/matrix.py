"""The time and memory of `xhate run matrix`, and how often it encodes each text.

usage: python -m benchmarks.matrix OUT --data-dir DIR
"""

import argparse
import json
from pathlib import Path

from benchmarks.timing import timed_run
from xhate_ray.recipes.quick.encoding import texts_to_encode
from xhate_ray.recipes.quick.steps import Encoding
from xhate_ray.store.folder import ResultsFolder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new results folder")
    arguments, options = parser.parse_known_args()
    result = timed_run("matrix", arguments.out, *options)
    folder = ResultsFolder(arguments.out)
    records = folder.records_of(Encoding)
    encoded = [record.encoded for record in records.values() if record.encoded]
    result |= {
        "encoded_texts": sum(one.texts for one in encoded),
        "distinct_texts": len({text for step in records for text in texts_to_encode(step, folder)}),
        "tokens": sum(one.tokens for one in encoded),
        "seconds_encoding": round(sum(one.seconds for one in encoded)),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
