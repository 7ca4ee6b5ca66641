"""What a PD earns under the cut-offs of each applicant's segment."""

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.policy import Policy


class SegmentCutoffs:
    def __init__(self, policy: Policy) -> None:
        cutoffs = [policy.cutoffs_of(segment) for segment in policy.segments]
        own = policy.cutoffs_of(None)
        # In an unknown segment, a PD counts against the applicant only if it would in every one.
        unknown = np.max([*cutoffs, own], axis=0)
        self._table = np.array([*cutoffs, unknown, own])  # so that `NO_MATCH` is the policy's

    def decide(self, pd: Floats, segment: Floats) -> tuple[Floats, Integers]:
        """Each row's two cut-offs, and what its PD earns under them."""
        cutoffs = self._table[np.where(np.isnan(segment), -2, segment).astype(int)]
        return cutoffs, (pd > cutoffs[:, 0]).astype(np.int64) + (pd > cutoffs[:, 1])
