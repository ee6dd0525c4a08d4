"""Slow, plain references that share no code with the package's kernels."""

import itertools

import numpy as np

import segcrf


def edges(crf):
    """Yield (p, q, weight) for each edge, with p and q as flat pixel numbers."""
    if isinstance(crf, segcrf.GraphCRF):
        yield from zip(*crf.edges.T, crf.weights, strict=True)
        return
    for weights, offset in zip(crf.weights, crf.offsets, strict=True):
        for p in np.ndindex(crf.shape):
            q = tuple(np.add(p, offset))
            if all(0 <= index < size for index, size in zip(q, crf.shape, strict=True)):
                yield (*(np.ravel_multi_index(end, crf.shape) for end in (p, q)), weights[p])


def energies(crf, labellings):
    """Score each row of flat labels."""
    labellings = np.asarray(labellings)
    unary = crf.unary.reshape(-1, crf.n_labels).astype(float)
    costs = crf.pairwise.costs(crf.n_labels)
    total = unary[np.arange(len(unary)), labellings].sum(axis=1)
    for p, q, weight in edges(crf):
        total += float(weight) * costs[labellings[:, p], labellings[:, q]]
    if getattr(crf, "label_costs", None) is not None:
        total += (labellings[..., np.newaxis] == np.arange(crf.n_labels)).any(
            axis=1
        ) @ crf.label_costs
    return total


def all_labellings(crf):
    return np.array(list(itertools.product(range(crf.n_labels), repeat=int(np.prod(crf.shape)))))


def minimum(crf):
    return energies(crf, all_labellings(crf)).min()


def random_crf(seed, shape, n_labels, pairwise=None, connectivity=1, forbid=0.0, strength=1.0):
    rng = np.random.default_rng(seed)
    unary = rng.normal(size=(*shape, n_labels))
    worse = unary > unary.min(axis=-1, keepdims=True)
    unary[worse & (rng.random(unary.shape) < forbid)] = np.inf
    weights = strength * rng.random((len(segcrf.offsets(len(shape), connectivity)), *shape))
    return segcrf.GridCRF(unary, weights, pairwise or segcrf.Potts(), connectivity)


def random_graph_crf(
    seed, nodes, n_labels, pairwise=None, forbid=0.0, strength=1.0, label_costs=None
):
    """Return an energy with edges in any order, some repeated, and a last node that has none."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(max(1, nodes - 1), size=(2 * nodes, 2))
    ends = ends[ends[:, 0] != ends[:, 1]]
    unary = random_crf(seed, (nodes,), n_labels, forbid=forbid).unary
    weights = strength * rng.random(len(ends))
    return segcrf.GraphCRF(unary, ends, weights, pairwise or segcrf.Potts(), label_costs)
