"""MBSVM: the multiple birth SVM of Yang, Shao and Zhang (2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import TrainingSet
from riskplane.models.estimators.twin import TwinSVM
from riskplane.models.numerics.hinge import HingeProblem, HingeSolver
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class MBSVM(TwinSVM):
    """A plane for each class, close to all the other classes. The farthest plane wins.

    With B the other classes' rows, a class's plane t minimises

        |B t|^2/2 + eps |t|^2/2 + c sum over its own rows of max(0, 1 - z_i . t)

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    c : float, default=1.0
        The cost of the loss.
    eps : float, default=0.1
        The ridge penalty.
    solver : {"newton", "qp"}, default="newton"
        "qp" solves the dual through qpsolvers.
    max_iter : int, default=1000
        The cap on Newton steps, for each hinge problem.
    tol : float, default=1e-6
        The duality gap to reach, as a share of the objective.
    """

    c: float = 1.0
    eps: float = 0.1
    solver: str = "newton"
    max_iter: int = 1000
    tol: float = 1e-6

    _multiclass: ClassVar[bool] = True

    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        grams = training.class_grams
        ridge = self.eps * np.eye(training.design.width)
        solutions = []
        for label in range(len(grams)):
            own = np.flatnonzero(training.labels == label)
            problem = HingeProblem(
                training.design.subset(own),
                penalty=sum(grams[:label] + grams[label + 1 :], ridge),
                signs=np.ones(len(own)),
                cost=self.c * training.weight[own],
            )
            solver = HingeSolver(self.solver, self.max_iter, self.tol)
            solutions.append(self._solve(problem, solver))
        return np.column_stack([solution.plane for solution in solutions]), solutions

    def _solve(self, problem: HingeProblem, solver: HingeSolver) -> Solution:
        return solver.solve(problem)
