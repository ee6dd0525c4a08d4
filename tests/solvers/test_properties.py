"""Random shapes, dtypes, strides and sizes of costs: every solver stops, and tells the truth."""

import numpy as np
import pytest

from segcrf import GridCRF, Linear, Potts, Quadratic, Table, marginals, offsets, solve


def odd_crf(rng):
    shape = tuple(rng.choice([1, 2, 3, 9], rng.integers(1, 4)))
    n_labels, connectivity = rng.choice([1, 2, 3, 9, 17]), rng.integers(1, len(shape) + 1)
    unary = rng.normal(size=(n_labels, *shape)) * 10.0 ** rng.choice([-30, -9, 0, 0, 3, 12, 30])
    unary[1:][rng.random(unary[1:].shape) < rng.choice([0, 0.5, 1])] = np.inf
    weights = rng.random((len(offsets(len(shape), connectivity)), *shape)) ** rng.choice([1, 40])
    weights *= rng.choice([0, 1e-30, 1e-9, 1, 1, 1, 1e12, 1e30])
    matrix = rng.normal(size=(n_labels, n_labels))
    forms = Potts(), Linear(), Linear(0), Quadratic(3), Table(matrix + matrix.T)
    dtype = rng.choice(["<f4", ">f8"])
    unary = np.moveaxis(unary.astype(dtype), 0, -1)[..., ::-1]
    return GridCRF(unary, weights.astype(dtype), forms[rng.integers(len(forms))], connectivity)


@pytest.mark.parametrize("seed", range(8))
def test_no_solver_beats_anothers_bound(seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        crf = odd_crf(rng)
        solvers = ["icm", "bp", "trws"] + ["graphcut", "swap"] * (type(crf.pairwise) is not Table)
        solutions = [solve(crf, solver, certify=True) for solver in solvers]
        for solution in solutions:
            assert solution.energy == crf.energy(solution.labels) < np.inf
            assert solution.lower_bound <= min(other.energy for other in solutions)
        np.testing.assert_allclose(marginals(crf).sum(axis=-1), 1, rtol=1e-4)
