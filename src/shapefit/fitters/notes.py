"""Why to trust a least-squares fit less, in plain sentences."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from ..noise.patterns import ANISOTROPIC, CORRELATED, UNEVEN, chi2_deviate
from ..solvers.fields import Kind
from .assessment import RARE, Assessment
from .bound_solver import RMS, STATUS

BARELY_FIXED = "The points barely fix"

# The rms of a misfit, as a share of the shape's size. A sphere through a filled ball has 0.26.
_GROSS = 0.2
_GROSS_IF_FLAT = 0.4  # of the points' spread; a 2D line then leaves a correlation of under 0.7
_SIGMA_TOO_SMALL, _SIGMA_TOO_LARGE = 1.25, 0.5  # of the noise over sigma; nobody knows it better

_PATTERNS = {
    CORRELATED: "Neighbouring residuals go together, as with form error or smoothed noise.",
    UNEVEN: "The noise is larger in some places than in others.",
    ANISOTROPIC: "The noise is larger in some directions than in others.",
}


def weaknesses(assessment: Assessment) -> dict[int, str]:
    """By row, a note on the fields that the points barely fix."""
    spec, notes = assessment.solver.spec, {}
    for row, is_weak in assessment.weak_numbers().items():
        fields = " and ".join(name for name, place in spec.places.items() if any(is_weak[place]))
        notes[row] = (
            f"{BARELY_FIXED} the {spec.kind.name}'s {fields}, and the true error may exceed the "
            "stated one. Cover more of the shape, or give what you know as fixed."
        )
    return notes


def _wrong_sigma(assessment: Assessment, row: int) -> str | None:
    chi2, dof = assessment.chi2.item(row), assessment.dof.item(row)
    if dof < 1:
        return None
    kept = assessment.kept[row] if assessment.is_robust else 1
    whole = chi2 / float(kept)  # with the tails that a threshold cut off
    ratio = math.sqrt(whole / dof)
    if _SIGMA_TOO_LARGE <= ratio <= _SIGMA_TOO_SMALL or abs(chi2_deviate(whole, dof)) < RARE:
        return None
    cause = (
        "Either sigma is too small or the shape does not suit the points, and the standard errors "
        "are too small."
        if ratio > 1
        else "If sigma is too large, so are the standard errors."
    )
    return (
        f"Chi-square is {chi2:.4g} for {dof:,.0f} degrees of freedom: the points scatter "
        f"{ratio:.3g} times as far as sigma says. {cause}"
    )


def _gross_misfits(assessment: Assessment) -> dict[int, str]:
    spec, results = assessment.solver.spec, assessment.results
    model, rms = spec.compiled_model, results[:, RMS]
    if spec.kind.timed:  # a track may stand still, and is then all noise
        return {}
    lengths = results[:, assessment.solver.fields][:, model.kinds == Kind.LENGTH]
    sizes = np.minimum(lengths.min(axis=1, initial=np.inf), assessment.spreads)
    bounds = sizes * (_GROSS_IF_FLAT if model.geometry.linear else _GROSS)
    advice = "" if assessment.is_robust else ", or ransac if there are outliers"
    is_gross = rms > bounds
    if assessment.solver.by_axis:  # a regression's errors hold in any noise that has no pattern
        is_gross &= np.isin(np.arange(len(results)), list(assessment.inflations))
    return {
        row: f"The points do not lie on this {spec.kind.name}: their rms distance, "
        f"{rms[row]:.3g}, is {rms[row] / sizes[row]:.0%} of its size, and the standard errors mean "
        f"little. Try another shape{advice}."
        for row in is_gross.nonzero()[0].tolist()
        if assessment.dof[row] >= 1 and bounds[row] > 0 and not results[row, STATUS]
    }


def _patterns(assessment: Assessment, row: int) -> str | None:
    patterns = row in assessment.inflations and assessment.inflations[row].patterns
    if not patterns:
        return None
    seen = " ".join(sentence for flag, sentence in _PATTERNS.items() if patterns & flag)
    if assessment.unit_error is None:
        return f"{seen} The standard errors allow for this."
    return f"{seen} Standard errors from sigma do not allow for this; without sigma they do."


def _hidden_sides(assessment: Assessment, row: int) -> str | None:
    spec, hidden = assessment.solver.spec, assessment.hidden_sides(row)
    if not any(hidden):
        return None
    sides = spec.compiled_model.geometry.sides
    sizes = " and ".join(f"size[{i}]" for i, count in enumerate(hidden) if count)
    return (
        f"The points show {sides - sum(hidden)} of the {spec.kind.name}'s {sides} sides. A hidden "
        f"side is put where the points end, so {sizes} may be larger than stated."
    )


def notes_on(assessment: Assessment, rows: Iterable[int]) -> Iterator[tuple[str, ...]]:
    """Of the fit in each of these rows."""
    weak, has_sigma = weaknesses(assessment), assessment.unit_error is not None
    misfit = partial(_wrong_sigma, assessment) if has_sigma else _gross_misfits(assessment).get
    for row in rows:
        notes = (
            weak.get(row),
            _hidden_sides(assessment, row),
            misfit(row),
            _patterns(assessment, row),
        )
        yield tuple(filter(None, notes))
