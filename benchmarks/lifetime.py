"""Curves, loss and profit on held-out LendingClub loans, beside lifelines.

    python -m benchmarks.lifetime DATA_FOLDER --peers PYTHON

PYTHON is the interpreter of an environment that has lifelines. Each loan is held out once, in four
random folds. Both sides get the same fields, which leave out the interest rate and LendingClub's
own grades. A default is dated to the month after the last payment.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import riskplane
from benchmarks.serving.rounds import print_table
from riskplane.models import artifact
from riskplane.models.arrays import Floats
from riskplane.models.lifetime import money
from riskplane.models.lifetime.curves import Curves
from riskplane.models.lifetime.fitting import fit_curves
from riskplane.models.lifetime.hazards import fill_hazards
from riskplane.models.lifetime.observed import DEFAULTED, OPEN, REPAID, Lifetimes, ScoredLoans

FIELDS = [
    *("term", "loan_amnt", "emp_length", "home_ownership", "annual_inc", "verification_status"),
    *("purpose", "dti", "delinq_2yrs", "inq_last_6mths", "mths_since_last_delinq", "open_acc"),
    *("pub_rec", "revol_bal", "revol_util", "total_acc"),
]
WINDOW, LONGEST, FUNDING_RATE, CUT_OFF = 12, 60, 0.05, 12 * 2011 + 12
LIFETIME = {"months_column": "age", "term_column": "term", "repaid_label": "Fully Paid"}
FOLDS = 4
IS_BAD = pl.col("loan_status") == "Charged Off"


def read_loans(data: Path) -> pl.DataFrame:
    loans = pl.read_csv(
        data / "loans" / "lendingclub_2007_2011.csv.gz",
        try_parse_dates=True,
        infer_schema_length=None,
    )
    issued, paid = (
        12 * pl.col(c).dt.year() + pl.col(c).dt.month() for c in ("issue_d", "last_pymnt_d")
    )
    age = ((paid - issued).fill_null(0) + IS_BAD).clip(1)
    return loans.with_columns(issued=issued, age=age).sample(fraction=1, shuffle=True, seed=0)


def as_at_the_cut_off(loans: pl.DataFrame) -> pl.DataFrame:
    seen = CUT_OFF - pl.col("issued")
    status = pl.when(pl.col("age") > seen).then(pl.lit("Current")).otherwise("loan_status")
    return loans.with_columns(loan_status=status, age=pl.min_horizontal("age", seen))


def trained(loans: pl.DataFrame, test: pl.DataFrame, algorithm: str) -> tuple[Curves, Floats]:
    """Return a job's curves, and its PDs of the test loans."""
    job = riskplane.train(
        loans.select(*FIELDS, "age", "loan_status"),
        target="loan_status",
        bad_label="Charged Off",
        lifetime=LIFETIME | {"window_months": WINDOW},
        algorithms=[algorithm],
    )
    model = job.models[algorithm]
    with TemporaryDirectory() as folder:
        model.save(file := Path(folder) / "model.zip")
        curves = artifact.load(content := file.read_bytes(), artifact.checksum(content)).curves
    assert curves
    return curves, model.predict_proba(test.select(model.fields))[:, 1]


def ask_peer(python: Path, **tables: pl.DataFrame) -> dict[str, Floats]:
    has_prepaid = (pl.col("loan_status") == "Fully Paid") & (pl.col("age") < pl.col("term"))
    with TemporaryDirectory() as folder:
        for name, loans in tables.items():
            own = loans.select(
                *FIELDS, age=pl.min_horizontal("age", "term"), cause=IS_BAD + 2 * has_prepaid
            )
            own.write_csv(Path(folder) / f"{name}.csv")
        subprocess.run([python, Path(__file__).with_name("lifetime_peer.py"), folder], check=True)
        return dict(np.load(Path(folder) / "peer.npz"))


def squared_errors(test: pl.DataFrame, default_curves: Floats) -> Floats:
    """Every test loan has ended, so the Brier score needs only the months of each one's term."""
    months, term = np.arange(1, LONGEST + 1), test["term"].to_numpy()[:, None]
    went_bad_at = test.select(pl.when(IS_BAD).then(pl.min_horizontal("age", "term"))).to_numpy()
    return ((default_curves - (went_bad_at <= months)) ** 2 * (months <= term)).sum(axis=1)


def gap_without_fields(young: pl.DataFrame, theirs: Floats) -> float:
    """Fit the curves with one PD for all, and return their largest gap from lifelines' estimate."""
    ending = young["loan_status"].replace_strict(
        {"Charged Off": DEFAULTED, "Fully Paid": REPAID}, default=OPEN
    )
    loans = Lifetimes(
        young["age"].to_numpy(), ending.to_numpy(), young["term"].to_numpy(), np.ones(len(young))
    )
    pd = theirs[0, WINDOW - 1]
    curves = fit_curves(ScoredLoans(np.full(len(young), pd), loans), WINDOW, "term")
    return float(np.abs(np.array(curves.of(pd, 36))[:, :35] - theirs).max())


def with_expectations(test: pl.DataFrame, curves: Curves, pd: Floats, lgd: float) -> pl.DataFrame:
    rows = []
    for risk, (term, apr, amount) in zip(
        pd, test["term", "int_rate", "funded_amnt"].rows(), strict=True
    ):
        hazards = np.empty(term), np.empty(term)
        fill_hazards(curves.tables, risk, term, *hazards)
        loss = lgd * money.exposure_at_default(*hazards, apr)
        profit = money.expected_profit(*hazards, apr, lgd, FUNDING_RATE)
        rows.append((risk, money.lifetime_pd(*hazards), amount * loss, amount * profit))
    return test.hstack(pl.DataFrame(rows, ["pd", "lifetime_pd", "loss", "profit"], orient="row"))


def with_realised(loans: pl.DataFrame) -> pl.DataFrame:
    """The file has only each loan's total, so what exceeds its instalments is put at its end."""
    discount, paid_months = 1 / (1 + FUNDING_RATE / 12), pl.col("age") - IS_BAD
    regular = pl.min_horizontal(pl.col("installment") * paid_months, "total_pymnt")
    annuity = (1 - discount**paid_months) / (FUNDING_RATE / 12) / paid_months.clip(1)
    rest = pl.col("total_pymnt") - regular - pl.col("collection_recovery_fee")
    owed = (pl.col("funded_amnt") - pl.col("total_rec_prncp")) * IS_BAD
    return loans.with_columns(
        owed=owed,
        lost=(owed - pl.col("recoveries") + pl.col("collection_recovery_fee")) * IS_BAD,
        earned=regular * annuity + rest * discount ** pl.col("age") - pl.col("funded_amnt"),
    )


def held_out(
    loans: pl.DataFrame, fold: int, python: Path, algorithm: str
) -> tuple[pl.DataFrame, float]:
    """Return one fold's loans with what was expected of each, and `gap_without_fields`."""
    is_tested = pl.int_range(pl.len()) % FOLDS == fold
    test, train = loans.filter(is_tested), loans.filter(~is_tested)
    young = as_at_the_cut_off(train)
    short = young.filter(pl.col("term") == 36, pl.col("age") > 0)
    peer = ask_peer(python, train=train, test=test, young=short)
    curves, pd = trained(train, test, algorithm)
    ours = [curves.of(*loan).default for loan in zip(pd, test["term"], strict=True)]
    padded = np.array([np.pad(one, (0, LONGEST - len(one)), "edge") for one in ours])
    test = with_expectations(test, curves, pd, train["lost"].sum() / train["owed"].sum())
    test = test.with_columns(
        errors=squared_errors(test, padded),
        cox=squared_errors(test, peer["cox"]),
        young_pd=trained(young, test, algorithm)[1],
    )
    return test, gap_without_fields(short, peer["no_fields"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--algorithm", default="monotone_gbdt", help="default: monotone_gbdt")
    options = parser.parse_args()
    loans = with_realised(read_loans(options.data_folder))
    folds = [held_out(loans, fold, options.peers, options.algorithm) for fold in range(FOLDS)]
    test = pl.concat(tested for tested, _ in folds)
    true_pd = test.select((IS_BAD & (pl.col("age") <= WINDOW)).mean()).item()
    young_pd = test["young_pd"].mean()
    figures = {
        "Integrated Brier score": f"{test['errors'].sum() / test['term'].sum():.5f}",
        "The same, of a two-cause Cox model": f"{test['cox'].sum() / test['term'].sum():.5f}",
        "Expected loss over realised loss": f"{test['loss'].sum() / test['lost'].sum():.3f}",
        "Cut off at December 2011: mean PD over the truth": f"{young_pd / true_pd:.3f}",
        "With no fields: largest gap from Aalen-Johansen": f"{max(gap for _, gap in folds):.5f}",
    }
    print_table(f"`{options.algorithm}`", ["Figure", "Value"], figures.items())

    fifths = test.sort("lifetime_pd").iter_slices(-(-len(test) // 5))
    means = [own.select(pl.col("lifetime_pd").mean(), IS_BAD.mean()).row(0) for own in fifths]
    rows = [
        [str(at + 1), f"{expected:.1%}", f"{seen:.1%}"] for at, (expected, seen) in enumerate(means)
    ]
    print_table("Lifetime default", ["Fifth of risk", "Predicted", "Observed"], rows)

    choices = {
        "Lowest PD": test.sort("pd"),
        "Highest expected profit": test.sort("profit", descending=True),
    }
    rows = []
    for title, ranked in choices.items():
        own = ranked[: len(test) // 2]
        sums = [f"${own[name].sum() / 1e6:.2f}M" for name in ("funded_amnt", "profit", "earned")]
        rows.append([title, *sums, f"{own.select(IS_BAD.mean()).item():.1%}"])
    print_table(
        "Approving half", ["Chosen by", "Lent", "Expected profit", "Realised", "Bad rate"], rows
    )


if __name__ == "__main__":
    main()
