"""The variance of each mode: an amplitude times a function of its eigenvalue, both learned for each term.

Terms of one kind share a hyperprior, which is learned from all of them, and from the candidates that were
not taken. So many weak columns are shrunk alike, and the best of many idle pairs is known for chance.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from ..._inputs import Floats
from . import constants

LOG_AMPLITUDES = np.arange(*constants.AMPLITUDES)


class Evidence(NamedTuple):
    """What the rows say of some modes [..., r], with all others integrated out."""

    precisions: Floats  # of each coefficient's estimate
    squares: Floats  # of the estimates times their precisions, as means over the outputs
    outputs: int


def variance_table(eigenvalues: Floats, powers: Floats, knees: Floats) -> Floats:
    """[..., r], and g shapes of the spectrum -> [..., amplitudes, g, r].

    As in Matérn's spectrum, a knee below 1 keeps the first modes level before the power law sets in.
    """
    first = eigenvalues.max(axis=-1, keepdims=True)[..., None, :].clip(1e-30)
    shapes = (1 + knees[:, None] * (first / eigenvalues[..., None, :].clip(1e-60) - 1)) ** -powers[:, None]
    shapes *= eigenvalues.sum(axis=-1)[..., None, None] / shapes.sum(axis=-1, keepdims=True).clip(1e-30)
    return np.exp(LOG_AMPLITUDES)[:, None, None] * shapes[..., None, :, :]


def likelihoods(variances: Floats, evidence: Evidence) -> tuple[Floats, Floats]:
    """Their logs [..., a, g] under a table [..., a, g, r], and the shrinkage of each estimate."""
    precisions, squares = (part[..., None, None, :] for part in evidence[:2])
    kept = 1 / (1 + variances * precisions)
    return evidence.outputs / 2 * (np.log(kept) + squares * variances * kept).sum(axis=-1), kept


def hyperprior(logs: Floats, usual: float) -> Floats:
    """The log probabilities [a] of the amplitudes that best explain terms' log likelihoods [t, a]."""
    usual -= np.log(max(len(logs) / constants.CROWD, 1))
    base = 1 / (1 + ((LOG_AMPLITUDES - usual) / constants.AMPLITUDE_SPREAD) ** 2)
    chances = base = base / base.sum()
    ratios = np.exp(logs - logs.max(axis=1, keepdims=True))
    for _ in range(20):
        counts = chances * ((1 / (ratios @ chances)) @ ratios)
        blurred = gaussian_filter1d(counts, constants.BLUR / constants.AMPLITUDES[2])
        chances = (blurred + constants.USUAL_WEIGHT * base) / (len(logs) + constants.USUAL_WEIGHT)
    return np.log(chances)


def learn(terms: list[tuple[Floats, Evidence]], others: Floats, usual: float) -> tuple[list[Floats], Floats]:
    """For terms of one kind, the variances [r] that shrink each mode as the posterior does on average.

    A term is its eigenvalues [r] and its evidence. `others` [t, a] are the log likelihoods of the candidates.
    The terms' own are returned as well.
    """
    powers, knees = (each.ravel() for each in np.meshgrid(constants.POWERS, constants.KNEES))
    by_shape = softmax(
        -((np.log(powers / constants.USUAL_POWER) / constants.POWER_SPREAD) ** 2) / 2
        + constants.KNEE_COST * np.log(knees)
    )
    eigenvalues, evidence = zip(*terms, strict=True)
    tables = [variance_table(each, powers, knees) for each in eigenvalues]
    logs, kept = zip(*map(likelihoods, tables, evidence, strict=True), strict=True)
    joint = np.array(logs) + np.log(by_shape)
    own = np.logaddexp.reduce(joint, axis=2)
    chances = softmax(joint + hyperprior(np.vstack([own, others]), usual)[:, None], axis=(1, 2))
    variances = [
        np.tensordot(chance, table * share) / np.tensordot(chance, share)
        for chance, table, share in zip(chances, tables, kept, strict=True)
    ]
    return variances, own
