"""Every algorithm that a job can train. This is data: importing it loads no estimator."""

from dataclasses import dataclass

from riskplane.models.parameters import LIGHTGBM, Parameters

BLEND = "blend"
DEFAULTS = ("scorecard", "logistic", "gbdt", "rls_gnhsvm", BLEND)
RATING_DEFAULTS = ("logistic", "gbdt", "rhmbsvm", BLEND)


@dataclass(frozen=True)
class Algorithm:
    title: str
    parameters: Parameters = Parameters()  # noqa: RUF009
    rates: bool = False


CATALOG = {
    "logistic": Algorithm("Logistic regression", rates=True),
    "scorecard": Algorithm("Scorecard"),
    "svm": Algorithm("Gaussian SVM"),
    "gbdt": Algorithm("Gradient-boosted trees", LIGHTGBM, rates=True),
    "lstsvm": Algorithm("LSTSVM"),
    "nhsvm": Algorithm("NHSVM"),
    "ls_gnhsvm": Algorithm("LS-GNHSVM"),
    "rls_gnhsvm": Algorithm("RLS-GNHSVM"),
    "mmsvm": Algorithm("MMSVM"),
    "mbsvm": Algorithm("MBSVM", rates=True),
    "rhmbsvm": Algorithm("RHMBSVM", rates=True),
    "rsvm_rhhq": Algorithm("RSVM-RHHQ", rates=True),
    BLEND: Algorithm("Blend", rates=True),
}
