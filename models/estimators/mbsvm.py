"""MBSVM: the multiple birth SVM of Yang, Shao and Zhang (2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import BaseSVM, TrainingSet
from riskplane.models.numerics.hinge import HingeProblem, HingeSolver
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class MBSVM(BaseSVM):
    """A plane for each class, close to all the other classes. The farthest plane wins.

    With B the other classes' rows, a class's plane t minimises

        |B t|^2/2 + eps |t|^2/2 + c sum over its own rows of max(0, 1 - z_i . t)

    Parameters, beside those of `BaseSVM`
    ----------
    c : the cost of the loss.
    eps : the ridge.
    solver : "newton", or "qp" for the dual through qpsolvers.
    max_iter : the cap on Newton steps, for each hinge problem.
    tol : the duality gap to reach, as a share of the objective.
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
            solutions.append(
                self._solve(problem, HingeSolver(self.solver, self.max_iter, self.tol))
            )
        return np.column_stack([solution.plane for solution in solutions]), solutions

    def _solve(self, problem: HingeProblem, solver: HingeSolver) -> Solution:
        return solver.solve(problem)

    def _votes(self, margins: Floats) -> Floats:
        return np.abs(margins) / self.expansion_.norms()
