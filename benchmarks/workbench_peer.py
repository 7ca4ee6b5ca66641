"""optbinning on one table. It runs in the peers' own environment, and prints JSON.

    python workbench_peer.py TABLE.csv TARGET [EDGES.json]

Alone, it times `BinningProcess` on every column. With edges, it gives their evidence.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from optbinning import BinningProcess, OptimalBinning


def evidence(values, outcome, edges):
    kept = {"user_splits": edges, "user_splits_fixed": [True] * len(edges)}
    table = OptimalBinning(monotonic_trend=None, **kept).fit(values, outcome).binning_table
    rows = table.build().iloc[: len(edges) + 1]
    return {"woe": rows["WoE"].tolist(), "information_value": table.iv}


def main(path, target, edges=None):
    frame = pd.read_csv(path)
    outcome = frame.pop(target)
    if edges:
        by_column = json.loads(Path(edges).read_text()).items()
        return {name: evidence(frame[name], outcome, own) for name, own in by_column}
    started = time.perf_counter()
    BinningProcess(list(frame.columns)).fit(frame, outcome)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
