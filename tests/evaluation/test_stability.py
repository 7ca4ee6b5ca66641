import math

import numpy as np
import pytest
from scipy import stats

from riskplane.models.fields.schema import UNSEEN, Field, InputSchema
from riskplane.models.metrics.stability import Reference

approx = pytest.approx


def with_nulls(rng, values, share):
    return np.where(rng.random(len(values)) < share, np.nan, values)


NUMBERS = [
    lambda rng, n: rng.lognormal(size=n),
    lambda rng, n: rng.poisson(1.5, n),
    lambda rng, n: with_nulls(rng, rng.normal(size=n), 0.1),
]
MOSTLY_CONSTANT = [
    lambda rng, n: rng.random(n) < 0.002,
    lambda rng, n: (rng.random(n) < 0.03) * rng.normal(size=n),
    lambda rng, n: with_nulls(rng, np.ones(n), 0.005),
]
CATEGORIES = [
    lambda rng, n: rng.integers(0, 3, n),
    lambda rng, n: rng.integers(0, 30, n),
    lambda rng, n: rng.geometric(0.5, n),
    lambda rng, n: rng.zipf(1.5, n) % 1000,
]
TABLES = {
    "plain": (NUMBERS * 3, CATEGORIES[:1] * 3),
    "rare categories": ([], CATEGORIES * 3),
    "mostly constant": (MOSTLY_CONSTANT * 4, []),
    "120 fields": ((NUMBERS + MOSTLY_CONSTANT) * 14, CATEGORIES * 9),
}


class Population:
    """Applicants drawn as a model's training rows were. It knows only the categories in those."""

    def __init__(self, rng, numbers, categories, rows):
        self.rng, self.draws, self.first_category = rng, numbers + categories, len(numbers)
        training = self._draw(rows)
        self.known = [np.unique(column) for column in training.T[self.first_category :]]
        fields = [number(f"n{i}") for i in range(len(numbers))]
        fields += [category(f"c{i}", map(str, known)) for i, known in enumerate(self.known)]
        scores = rng.normal(size=rows)
        self.reference = Reference.build(InputSchema(fields=fields), self._encode(training), scores)

    def applicants(self, rows):
        return self._encode(self._draw(rows))

    def compare(self, matrix):
        scores = self.rng.normal(size=len(matrix))
        return self.reference.compare(self.reference.count(matrix, scores))

    def _draw(self, rows):
        return np.column_stack([draw(self.rng, rows) for draw in self.draws]).astype(float)

    def _encode(self, matrix):
        for column, known in zip(matrix.T[self.first_category :], self.known, strict=True):
            column[:] = np.where(np.isin(column, known), np.searchsorted(known, column), UNSEEN)
        return matrix


def number(name, **options):
    return Field(name=name, kind="number", nullable=True, example=0, **options)


def category(name, categories):
    return Field(name=name, kind="category", nullable=True, example="", categories=[*categories])


def drift(field, before, after, weight=None):
    before, after = (np.array(values, dtype=float)[:, None] for values in (before, after))
    built = Reference.build(InputSchema(fields=[field]), before, np.zeros(len(before)), weight)
    reference = Reference.model_validate_json(built.model_dump_json())
    return reference.compare(reference.count(after, np.zeros(len(after)))).fields[field.name]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("reference_rows", [200, 1000, 4000])
def test_at_most_one_unchanged_batch_in_twenty_raises_any_alert(table, reference_rows):
    rng, alerts = np.random.default_rng(reference_rows), {100: [], 2000: []}
    for _ in range(20 if table == "120 fields" else 100):
        population = Population(rng, *TABLES[table], reference_rows)
        for rows, raised in alerts.items():
            found = population.compare(population.applicants(rows))
            raised.append(any(d.drifted for d in [found.score, *found.fields.values()]))
    assert max(np.mean(raised) for raised in alerts.values()) <= 0.05


@pytest.mark.parametrize("reference_rows", [200, 6000])
@pytest.mark.parametrize("rows", [100, 2000])
@pytest.mark.parametrize(("value", "prefix"), [(np.nan, ("n", "c")), (UNSEEN, "c")])
def test_half_a_column_turned_null_or_new_always_alerts(reference_rows, rows, value, prefix):
    rng = np.random.default_rng(0)
    for _ in range(5):
        population = Population(rng, *TABLES["120 fields"], reference_rows)
        matrix = population.applicants(rows)
        matrix[::2] = value
        for name, found in population.compare(matrix).fields.items():
            if name.startswith(prefix):
                assert found.drifted, name
                assert math.isfinite(found.psi)


def test_psi_and_its_p_value_match_scipy():
    found = drift(
        category("c", "xyz"), np.repeat([0, 1, 2], [50, 30, 20]), np.repeat([0, 1, 2], 20)
    )
    shares = [0.5, 0.3, 0.2], [1 / 3] * 3
    assert found.psi == approx(stats.entropy(*shares) + stats.entropy(*reversed(shares)))
    test = stats.chi2_contingency([[50, 30, 20], [20, 20, 20]], lambda_="log-likelihood")
    assert found.p_value == approx(2 * test.pvalue)  # the field and the score
    assert found.psi > 0.10
    assert not found.drifted


def test_an_emptied_bin_counts_as_half_a_row():
    found = drift(category("c", "xy"), [0, 1] * 100, [0] * 100)
    assert found.psi == approx(0.5 * math.log(2) + (0.005 - 0.5) * math.log(0.005 / 0.5))
    assert found.drifted


def test_a_small_change_is_no_alert_however_certain():
    assert not drift(number("n"), [0, 1] * 50_000, [0] * 55_000 + [1] * 45_000).drifted


def test_a_mostly_null_field_that_loses_half_the_rest_alerts():
    found = drift(number("n"), [1] * 1000 + [np.nan] * 4000, [1] * 200 + [np.nan] * 1800)
    assert found.psi < 0.10
    assert found.drifted


@pytest.mark.parametrize("value", [-1, 1])
def test_a_constant_field_that_moves_either_way_alerts(value):
    assert drift(number("n"), [0] * 200, [0, value] * 50).drifted


def test_a_shift_of_one_deviation_alerts():
    rng = np.random.default_rng(0)
    assert drift(number("n"), rng.normal(size=2000), rng.normal(1, size=100)).drifted


def test_bins_read_in_order_with_common_values_and_special_codes_apart():
    before = [-9] + [0] * 80 + [1, 2, 3, 4, 5] * 4
    found = drift(number("n", special_codes=(-9,)), before, [-1, np.nan])
    labels = ["-9", "under 0", "0", "over 0, up to 3", "over 3", "(missing)"]
    assert [bin.label for bin in found.bins] == labels


def test_a_weighted_reference_stands_for_the_weighted_population():
    weight = np.repeat([9.0, 1.0], 500)
    assert drift(number("n"), np.repeat([0, 1], 500), [0] * 900 + [1] * 100, weight).psi == approx(
        0
    )


def test_with_no_applicants_there_is_no_psi():
    found = drift(number("n"), [0, 1] * 50, [])
    assert (found.psi, found.drifted) == (None, False)


def test_tied_scores_keep_their_bin_through_rounding():
    scores, matrix = np.repeat([-2.0, -1.0, 0.0], 100), np.zeros((300, 1))
    reference = Reference.build(InputSchema(fields=[number("n")]), matrix, scores)
    assert reference.compare(reference.count(matrix, scores + 1e-9)).score.psi == approx(0)
