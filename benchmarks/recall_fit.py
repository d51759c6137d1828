"""Fitting weights such that each piece of evidence outscores the candidates that are none."""

from typing import NamedTuple

import numpy as np

SLACK = 3
"""Evidence that is among about this many of the best is as good as first."""


class Example(NamedTuple):
    features: np.ndarray
    """A row for each candidate."""
    evidence: np.ndarray
    """A row for each piece of evidence among the candidates, which marks those that are it."""
    weight: float


def terms_of(example, weights, columns):
    """The loss of one example, with its gradient and curvature."""
    rows = example.features[:, columns]
    scores = rows @ weights
    odds = np.exp(scores - scores.max()) + 1e-300
    others = odds * ~example.evidence.any(axis=0) + 1e-300
    wanted = example.evidence * odds
    mean = others @ rows / others.sum()
    apart = mean - wanted @ rows / wanted.sum(axis=1, keepdims=True)
    margins = np.log(others.sum() / wanted.sum(axis=1) / SLACK)
    wrong = 1 / (1 + np.exp(-margins))
    spread = (rows.T * others) @ rows / others.sum() - np.outer(mean, mean)
    curvature = wrong.sum() * spread + (apart.T * wrong * (1 - wrong)) @ apart
    return np.logaddexp(0, margins).sum(), wrong @ apart, curvature


def mean_terms(examples, weights, columns):
    total = sum(example.weight * len(example.evidence) for example in examples)
    shares = np.array([example.weight / total for example in examples])
    each = zip(*(terms_of(example, weights, columns) for example in examples), strict=True)
    return [np.tensordot(shares, np.array(values), 1) for values in each]


def fit(examples, prior, penalty, columns, start=None):
    """By Newton's method, with a penalty on the squared distance from the prior.

    A feature that is not among `columns` gets no weight.
    """
    weights = (prior if start is None else start)[columns]
    for _ in range(30):
        _, gradient, curvature = mean_terms(examples, weights, columns)
        gradient += penalty * (weights - prior[columns])
        step = np.linalg.solve(curvature + penalty * np.eye(len(columns)), gradient)
        weights = weights - step / max(1, np.abs(step).max())
        if np.abs(step).max() < 0.01:
            break
    fitted = np.zeros(len(prior))
    fitted[columns] = weights
    return fitted
