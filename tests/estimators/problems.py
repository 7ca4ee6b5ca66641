"""Small problems, and the formulas written out plainly to check the estimators against."""

import numpy as np
from scipy.spatial.distance import cdist

from riskplane import models

SVMS = [
    models.GaussianSVM,
    models.LSGNHSVM,
    models.LSTSVM,
    models.MBSVM,
    models.MMSVM,
    models.NHSVM,
    models.RHMBSVM,
    models.RLSGNHSVM,
    models.RSVMRHHQ,
]


def overlapping_classes(rows=120, features=4, classes=2, seed=0):
    """Gaussian clouds of unequal size that no boundary separates."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % (classes + 1)) % classes
    X = random.normal(size=(rows, features)) + 1.5 * np.eye(classes, features)[y]
    return X, y


def flip(y, share, seed=0):
    """Labels with a share moved to another class, and which those are."""
    random = np.random.default_rng(seed)
    flipped = random.permutation(len(y)) < share * len(y)
    classes = y.max() + 1
    return (y + flipped * random.integers(1, classes, len(y))) % classes, flipped


def kernel(rows, others, gamma):
    return np.exp(-gamma * cdist(rows, others, "sqeuclidean"))


def features(model, X):
    """z = (x, 1) or (k(x, L), 1)."""
    expansion = model.expansion_
    if expansion.landmarks is not None:
        X = kernel(X, expansion.landmarks, expansion.gamma)
    return np.column_stack([X, np.ones(len(X))])


def planes(model):
    """One row a plane, with the bias last."""
    return np.vstack([model.expansion_.weights, model.expansion_.intercepts]).T


def never_rises(path, slack=1e-10):
    return bool((np.diff(path) <= slack * np.abs(path[:-1])).all())
