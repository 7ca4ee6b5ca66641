"""Credit models: arrays and tables in, numbers out.

The estimators named here work by themselves, as any scikit-learn classifier does. They load on
first use, because scoring imports this package and has no need of scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskplane.models.estimators.gaussian_svm import GaussianSVM
    from riskplane.models.estimators.ls_gnhsvm import LSGNHSVM
    from riskplane.models.estimators.lstsvm import LSTSVM
    from riskplane.models.estimators.mbsvm import MBSVM
    from riskplane.models.estimators.mmsvm import MMSVM
    from riskplane.models.estimators.nhsvm import NHSVM
    from riskplane.models.estimators.rhmbsvm import RHMBSVM
    from riskplane.models.estimators.rls_gnhsvm import RLSGNHSVM
    from riskplane.models.estimators.rsvm_rhhq import RSVMRHHQ

__all__ = [
    "LSGNHSVM",
    "LSTSVM",
    "MBSVM",
    "MMSVM",
    "NHSVM",
    "RHMBSVM",
    "RLSGNHSVM",
    "RSVMRHHQ",
    "GaussianSVM",
]

_MODULE_OF = {
    "GaussianSVM": "gaussian_svm",
    "LSGNHSVM": "ls_gnhsvm",
    "LSTSVM": "lstsvm",
    "MBSVM": "mbsvm",
    "MMSVM": "mmsvm",
    "NHSVM": "nhsvm",
    "RHMBSVM": "rhmbsvm",
    "RLSGNHSVM": "rls_gnhsvm",
    "RSVMRHHQ": "rsvm_rhhq",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.estimators.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
