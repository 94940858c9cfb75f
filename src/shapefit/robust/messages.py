"""What a search tells its user: why it has no answer, or what to doubt about the one it has."""

from typing import Any

from ..results.fit import Fit
from .options import Options
from .search.candidate import Candidate
from .search.findings import Findings

LEAST_SPARE = 5  # residuals; with fewer, Student's band is over twice the normal one


def refusal(findings: Findings, options: Options, trials: int) -> str:
    """Only advice that could help is given."""
    name, best = findings.subsample.fitter.name, findings.best
    cause, advice = f"no {name} stands out from the clutter", []
    if options.threshold:
        cause = f"no sample gave a {name}"
    if options.limits:
        cause += " within the limits"
        advice.append("widen the limits")
    if options.min_inliers:
        cause += f" with min_inliers, {int(options.min_inliers)}"
        advice.append("lower min_inliers")
    if findings.ran_out:
        advice.append("raise max_trials")
    if best and not options.threshold:
        advice.append("give a threshold")
    cause += f" after {trials} trials"
    if best is None and findings.subsample.last_failure:
        cause += f" ({findings.subsample.last_failure})"
    return f"no consensus: {cause}" + f"; if there is one, {' or '.join(advice)}" * bool(advice)


def doubts(findings: Findings, best: Candidate, fit: Fit[Any], as_good: str | None) -> list[str]:
    """The notes on the fit of the best candidate. `as_good` names a flat that fits as well."""
    subsample, notes = findings.subsample, []
    name, confidence = subsample.fitter.name, subsample.options.confidence
    if as_good:
        notes.append(
            f"A {as_good} fits much of this {name} about as well, "
            "and no other stands out beside it."
        )
    least_spare = 1 if findings.threshold else LEAST_SPARE
    if subsample.spare(best.count) < least_spare and best.count > subsample.count / 2:
        notes.append(
            "There are too few points to tell an outlier from the noise. Measure more"
            + ("." if findings.threshold else ", or give a threshold.")
        )
    elif subsample.is_stopped:
        return notes
    elif not best.stands_out:
        notes.append(f"Clutter could hold a {name} with as many inliers by chance.")
    elif findings.is_doubtful(best):
        notes.append(
            f"This {name} is thick, and its points lie in patches: it may be several things "
            "in one band. If so, give a threshold."
        )
    if fit.confidence is not None and fit.confidence < confidence and findings.ran_out:
        notes.append(
            f"The {fit.trials} trials ran out at a confidence of {fit.confidence:.3g}, short "
            f"of {confidence}: a better {name} may exist. Raise max_trials."
        )
    return notes
