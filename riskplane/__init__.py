"""Credit models from a data frame, and a client of the Riskplane service.

    job = riskplane.train(frame, target="bad", bad_label=1)
    job.recommended.save("cards.zip")
    riskplane.load("cards.zip").predict_proba(frame)
    riskplane.Client(url, key).score("cards", applicant)

Each name loads on first use, so a program that only calls the service never waits for LightGBM.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskplane.library.client import Client, ServiceError
    from riskplane.library.model import Model, load
    from riskplane.library.samples import Sample, sample
    from riskplane.library.training import Job, train

# The reference page lists them in this order.
__all__ = ["train", "Job", "load", "Model", "sample", "Sample", "Client", "ServiceError"]  # noqa: RUF022

_MODULE_OF = {
    "Client": "client",
    "ServiceError": "client",
    "Model": "model",
    "load": "model",
    "Sample": "samples",
    "sample": "samples",
    "Job": "training",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.library.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
