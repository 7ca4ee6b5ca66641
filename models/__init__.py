"""Credit models: arrays and tables in, numbers out.

The estimators named here work by themselves, as any scikit-learn classifier does. They load on
first use, because scoring imports this package and has no need of scikit-learn.
"""

from pkgutil import resolve_name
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


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    catalog = resolve_name(f"{__name__}.catalog:CATALOG")
    [path] = {one.estimator for one in catalog.values() if one.estimator.endswith(f":{name}")}
    return resolve_name(f"{__name__}.estimators.{path}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
