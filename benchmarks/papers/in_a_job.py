"""RLS-GNHSVM and RSVM-RHHQ as a training job fits them, with parts of its search held fixed.

    python -m benchmarks.papers.in_a_job DATA_FOLDER ALGORITHM [--tables ...] [--rows N] [--folds N]

Each table is cut into five stratified folds. The job encodes, tunes and calibrates on four, and the
stored model is scored on the fifth. Figures are AUCs, as means over the folds.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.papers.report import parser, print_header, print_row
from benchmarks.papers.tables import CREDIT
from riskplane.app.common.limits import Limits
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.models.parameters import Setting
from riskplane.models.sampling.rows import select_rows
from riskplane.models.specification import TrainingSpec
from riskplane.models.training import fit

VARIANTS: dict[str, dict[str, Setting]] = {
    "rls_gnhsvm": {"Huber alone": {"loss": "huber"}, "As searched": {}},
    "rsvm_rhhq": {
        "Unweighted, eta 0.5": {"class_weight": None, "eta": 0.5},
        "Balanced, eta 0.5": {"eta": 0.5},
        "As searched": {},
        "Unweighted, eta 0": {"class_weight": None, "eta": 0},
        "Balanced, eta 0": {"eta": 0},
    },
}


def aucs_by_fold(
    folder: Path, name: str, most_rows: int | None, algorithm: str, fixed: Setting
) -> Iterator[float]:
    file, target, bad, unused = CREDIT[name]
    table = read_table(folder / "credit" / f"{file}.csv", ReadOptions(), Limits()).table
    options = {"target": target, "bad_label": bad, "exclude": unused, "protected": []}
    spec = TrainingSpec.model_validate(
        options | {"algorithms": [algorithm], "params": {algorithm: fixed}}
    )
    rows = select_rows(spec, table.frame, table.notes)
    drawn = np.sort(np.random.default_rng(0).permutation(len(rows.outcome))[:most_rows])
    frame, outcome = table.frame[rows.positions[drawn]], rows.outcome[drawn]
    for seen, unseen in StratifiedKFold(5, shuffle=True, random_state=0).split(outcome, outcome):
        model = fit(replace(table, frame=frame[seen]), spec, algorithm).model
        log_odds = model.log_odds(model.schema.matrix(frame[unseen]))
        yield roc_auc_score(outcome[unseen], log_odds[:, 0])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("algorithm", choices=VARIANTS)
    arguments.add_argument("--tables", nargs="+", choices=CREDIT, default=list(CREDIT))
    arguments.add_argument("--rows", type=int, help="a random sample of each larger table")
    arguments.add_argument("--folds", type=int, choices=range(1, 6), default=5)
    options = arguments.parse_args()

    variants = VARIANTS[options.algorithm]
    print_header(f"AUC of `{options.algorithm}` on unseen rows.", ["Table", *variants])
    for name in options.tables:
        runs = (
            aucs_by_fold(options.data, name, options.rows, options.algorithm, fixed)
            for fixed in variants.values()
        )
        print_row([name, *(f"{np.mean(list(islice(run, options.folds))):.4f}" for run in runs)])


if __name__ == "__main__":
    main()
