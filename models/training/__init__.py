"""From a typed table to tuned, calibrated and evaluated models."""

from riskplane.models.training.candidate import Candidate
from riskplane.models.training.job import fit, train
from riskplane.models.training.leaderboard import conclude
from riskplane.models.training.recalibration import RecentApplicants, recalibrate

__all__ = ["Candidate", "RecentApplicants", "conclude", "fit", "recalibrate", "train"]
