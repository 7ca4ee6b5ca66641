"""The analysis and the bin editor, over HTTP, beside optbinning's `BinningProcess`.

    python -m benchmarks.workbench DATA_FOLDER --peers PYTHON

PYTHON is the interpreter of an environment that has optbinning. The rows are Taiwan's, drawn with
replacement. It also holds every weight of evidence and information value to optbinning's.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.serving.rounds import interleaved, print_table, ratio, with_range
from benchmarks.serving.routes import client, succeeded
from benchmarks.serving.service import Service, serving, worker
from benchmarks.taiwan import TARGET, read_taiwan

ROWS = 100_000
PEER = "optbinning's `BinningProcess`, on a table in memory"


def ask_peer(python: Path, *arguments: object) -> Any:
    script = Path(__file__).with_name("workbench_peer.py")
    return json.loads(subprocess.check_output([python, script, *map(str, arguments)]))


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def split_a_bin(service: Service, card: dict[str, Any]) -> None:
    """As the page's script asks for it, in the field with the most different values."""
    name = next(name for name in card["fields"] if "AMT" in name)
    n, edges = list(card["fields"]).index(name), card["statistics"][name]["bins"]["edges"]
    form = {"card": n, f"edge.{n}": edges, f"odd.{n}": -1, "do": f"split {n} {len(edges)}"}
    address = f"{service.address}/ui/models/card/versions/1/bins/redraw"
    drawn = succeeded(client.post(address, data=form, headers=service.headers)).text
    if drawn.count("Start of bin") != len(edges) + 1:
        raise SystemExit("The bin was not split")


def largest_gap(columns: list[dict[str, Any]], folder: Path, peer: Callable[..., Any]) -> str:
    ranged = {one["name"]: one for one in columns if one["bins"][0]["high"] is not None}
    edges = {name: [bin["low"] for bin in one["bins"][1:]] for name, one in ranged.items()}
    (folder / "edges.json").write_text(json.dumps(edges))
    gaps = []
    for name, theirs in peer(folder / "edges.json").items():
        ours = [*(bin["woe"] for bin in ranged[name]["bins"]), ranged[name]["information_value"]]
        gaps += np.abs(np.subtract(ours, [*theirs["woe"], theirs["information_value"]])).tolist()
    return f"{len(gaps)} figures of {len(edges)} columns differ by at most {max(gaps):.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    table = read_taiwan(options.data).sample(ROWS, with_replacement=True, seed=0)
    with TemporaryDirectory() as scratch, serving(folder := Path(scratch)) as service:
        table.write_csv(folder / "table.csv")
        with worker(service):
            job = service.submit("card", table, algorithms=["scorecard"])
            dataset = service.wait(job, "queued", "running")["dataset_id"]
        card = service.call("GET", "/models/card/versions/1")["scorecard"]
        peer = partial(ask_peer, options.peers, folder / "table.csv", TARGET)
        outcome = {"target": TARGET, "bad_label": 1}
        analyse = partial(service.call, "GET", f"/datasets/{dataset}/analysis", params=outcome)
        print(f"- Beside optbinning, {largest_gap(analyse()['columns'], folder, peer)}")
        split_a_bin(service, card)  # to warm up
        cases: dict[str, Callable[[], float]] = {
            PEER: peer,
            "Analysing every column": partial(timed, analyse),
            "Redrawing a bin edit": partial(timed, partial(split_a_bin, service, card)),
        }
        seconds = interleaved(list(cases), lambda name: cases[name](), options.rounds)
    print_table(
        f"{ROWS:,} rows of {table.width - 1} columns",
        ("Work", "Seconds", "This / the first"),
        [(name, with_range(own, 3), ratio(own, seconds[PEER])) for name, own in seconds.items()],
    )


if __name__ == "__main__":
    main()
