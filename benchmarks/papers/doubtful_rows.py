"""How well `discount_` finds labels that were flipped on purpose.

    python -m benchmarks.papers.doubtful_rows DATA_FOLDER

Each model keeps its default parameters. The peer ranks rows by how improbable a logistic
regression finds their labels. A list drawn at random would score the share that was flipped.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.papers.report import parser, print_header, print_row
from benchmarks.papers.selection import prepared
from benchmarks.papers.tables import Rows, multiclass, noise_study_tables
from riskplane.models import RHMBSVM, RLSGNHSVM
from riskplane.models.arrays import Floats

SHORT_LIST = 20
BINARY = {"RLS-GNHSVM, huber": RLSGNHSVM(loss="huber"), "RLS-GNHSVM, ramp": RLSGNHSVM(loss="ramp")}


def doubts(rows: Rows) -> Iterator[tuple[str, Floats]]:
    if rows.y.max() == 1:
        yield from ((name, model.fit(*rows).discount_) for name, model in BINARY.items())
    yield "RHMBSVM", RHMBSVM().fit(*rows).discount_
    probabilities = LogisticRegression(max_iter=1000).fit(*rows).predict_proba(rows.X)
    yield "Logistic", -probabilities[np.arange(len(rows.y)), rows.y]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--share", type=float, default=0.05, help="of labels flipped")
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument("--rows", type=int, default=3000, help="the most taken from a table")
    options = arguments.parse_args()
    tables = noise_study_tables(options.data, options.rows)
    tables |= {name: multiclass(options.data, name) for name in ("vehicle", "vowel")}

    columns = [*BINARY, "RHMBSVM", "Logistic"]
    print_header(
        f"With {options.share:.0%} flipped: the flipped share of the first {SHORT_LIST} rows "
        "listed / of a list as long as the number flipped.",
        ["Table", *columns],
    )
    for table, rows in tables.items():
        rows, _ = prepared(rows, rows)
        hits: dict[str, list[list[float]]] = {name: [] for name in columns}
        for seed in range(options.repeats):
            noisy = rows.flipped(options.share, seed)
            wrong = noisy.y != rows.y
            for name, doubt in doubts(noisy):
                listed = wrong[np.argsort(-doubt, kind="stable")]
                hits[name].append([listed[:SHORT_LIST].mean(), listed[: wrong.sum()].mean()])
        cells = ("{:.0%} / {:.0%}".format(*np.mean(h, axis=0)) if h else "" for h in hits.values())
        print_row([table, *cells])


if __name__ == "__main__":
    main()
