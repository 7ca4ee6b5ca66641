"""The bins that an analyst gives, held against the values of their columns."""

import numpy as np

from riskplane.models.binning.field_bins import FieldBins, matrix_value
from riskplane.models.errors import InputError
from riskplane.models.fields.bin_layout import BinLayout
from riskplane.models.fields.schema import Field
from riskplane.models.sampling.sample import Sample, Tally
from riskplane.models.sampling.table_options import StatedShape
from riskplane.models.wording import listed, number_text


def check_bins(sample: Sample) -> None:
    """Raises InputError, naming the field and the bin."""
    for field, described in enumerate(sample.fields):
        if (layout := sample.stated_bins.get(described.name)) is not None:
            shape = sample.stated_shapes.get(described.name)
            if cause := fault_of(described, sample.tallies(field), layout, shape):
                raise InputError(f"The `bins` of {listed([described.name])} {cause}.")


def fault_of(
    described: Field, tallies: tuple[Tally, Tally], layout: BinLayout, shape: StatedShape | None
) -> str | None:
    """To follow "the bins"."""
    if cause := layout.fault():
        return cause
    if codes := [code for code in layout.codes if code not in described.special_codes]:
        return f"place {number_text(codes[0])}, which is not among the field's `special_codes`"
    held = {*tallies[0].values.tolist(), *described.special_codes}
    held |= set(range(len(described.categories)))
    labels = [label for group in layout.groups or () for label in group if label is not None]
    if strange := [label for label in labels if matrix_value(described, label) not in held]:
        return f"name {listed(strange)}, which no training row has"
    if len({matrix_value(described, label) for label in labels}) < len(labels):
        return "place one value twice, in two spellings"
    bins = FieldBins(described, layout)
    own = tallies if bins.edges is None else tallies[:1]
    for position in np.flatnonzero(bins.tally(*own).weight[: bins.stated] == 0):
        label = bins.evidence(*tallies).bins[position].label
        return f"have an empty one: no training row is in {listed([label])}"
    return _clash_with_shape(bins, shape)


def _clash_with_shape(bins: FieldBins, shape: StatedShape | None) -> str | None:
    if shape is None or shape == "free":
        return None
    if not isinstance(shape, list):
        return None if bins.edges is not None else f"must be edges, since its shape is {shape}"
    if bins.edges is not None:
        return "must be groups, since `monotone` gives an order of its values"
    order = bins.of(np.array([matrix_value(bins.field, label) for label in shape], dtype=float))
    runs = order[np.diff(order, prepend=-1) != 0]
    if len(runs) > len(set(runs.tolist())):
        return "join values that are not neighbours in the order under `monotone`"
    return None
