"""What a search tells its user: why it has no answer, or what to doubt about the one it has."""

from typing import Any

from ..results.fit import Fit
from .options import Options
from .search.findings import Findings
from .workbench import Candidate

LEAST_SPARE = 5  # residuals; with fewer, Student's band is over twice the normal one


def refusal(found: Findings, options: Options, trials: int) -> str:
    """Only advice that could help is given."""
    name, best = found.search.fitter.name, found.best
    cause, advice = f"no {name} stands out from the clutter", []
    if options.threshold:
        cause = f"no sample gave a {name}"
    if options.limits:
        cause += " within the limits"
        advice.append("widen the limits")
    if options.min_inliers:
        cause += f" with min_inliers, {int(options.min_inliers)}"
        advice.append("lower min_inliers")
    if found.ran_out:
        advice.append("raise max_trials")
    if best and not options.threshold:
        advice.append("give a threshold")
    cause += f" after {trials} trials"
    if best is None and found.search.last_failure:
        cause += f" ({found.search.last_failure})"
    return f"no consensus: {cause}" + f"; if there is one, {' or '.join(advice)}" * bool(advice)


def doubts(found: Findings, best: Candidate, fit: Fit[Any]) -> list[str]:
    """The notes on the fit of the best candidate."""
    search, notes = found.search, []
    name, confidence = search.fitter.name, search.options.confidence
    least_spare = 1 if found.threshold else LEAST_SPARE
    if search.spare(best.count) < least_spare and best.count > search.count / 2:
        notes.append(
            "There are too few points to tell an outlier from the noise. Measure more"
            + ("." if found.threshold else ", or give a threshold.")
        )
    elif search.is_stopped:
        return notes
    elif not best.stands_out:
        notes.append(f"Clutter could hold a {name} with as many inliers by chance.")
    elif not best.is_settled:
        notes.append(
            f"The points of this {name} run on into others, so its threshold is a guess. "
            "Give one, if you know it."
        )
    elif found.is_doubtful(best):
        notes.append(
            f"This {name} is thick, and its points lie in patches: it may be several things "
            "in one band. If so, give a threshold."
        )
    if fit.confidence is not None and fit.confidence < confidence and found.ran_out:
        notes.append(
            f"The {fit.trials} trials ran out at a confidence of {fit.confidence:.3g}, short "
            f"of {confidence}: a better {name} may exist. Raise max_trials."
        )
    return notes
