"""The ways in which a decision can be asked for, and which of them are real traffic.

Only real traffic is monitored, reviewed, simulated on and trained on. An applicant who was tried on
the dashboard is logged, but has not applied. Sample traffic stands in for the real thing.
"""

from typing import Literal

from riskplane.app.db.tables import decisions

Channel = Literal["api", "batch", "file", "dashboard", "demo"]

_TRIALS: tuple[Channel, ...] = ("dashboard",)

REAL_TRAFFIC = decisions.c.channel.not_in(_TRIALS)


def is_real_traffic(channel: Channel) -> bool:
    return channel not in _TRIALS
