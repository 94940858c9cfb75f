"""What `shapefit fit` does for an inspector, after the fit: the probe and the tolerances."""

import dataclasses
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import shapefit as sf

from ..errors import FitError
from ..fitters.zone_methods import ZONE_METHODS
from .arguments import OutOfTolerance, UsageError
from .probe import for_tip_centers, offset_of, surface_fit
from .results import Result
from .settings import field_named, slots_of
from .terminal import tell
from .tolerances import FORM, parse_tolerances, verdicts_on


class Inspection:
    """It checks its flags at once, before a long file is read."""

    def __init__(self, args: Namespace, model: Any, is_robust: bool) -> None:
        self.offset = offset_of(args, model)
        self.tolerances = parse_tolerances(model, args.tolerance)
        self._model = model
        names = (name.strip() for given in args.shared for name in given.split(","))
        slots = slots_of(model)
        self.shared = [n if n == "axis" else field_named("--shared", n, slots)[0] for n in names]
        if args.shared and not args.by:
            raise UsageError("--shared needs --by, which tells the groups apart")
        if args.method in ZONE_METHODS and is_robust:
            raise UsageError(
                f"--method {args.method} holds every point, so it cannot go with --ransac"
            )
        if args.form_plot and model.name not in ZONE_METHODS["minimum-zone"]:
            raise UsageError(f"--form-plot is for {', '.join(ZONE_METHODS['minimum-zone'])}")

    def for_points(self, flag: str, values: dict[str, Any]) -> dict[str, Any]:
        """The values or ranges that the user gave for the surface, as the fit must see them."""
        return for_tip_centers(flag, values, self._model, self.offset)

    def _minimum_zone(self, result: Result, fixed: Any) -> Any:
        """Of all the result's points, its outliers too; None if they have none."""
        if result.fit.zone is not None:
            return result.fit
        try:
            options = {"method": "minimum-zone", "fixed": fixed}
            return sf.fit(self._model, result.points(with_weightless=False), **options)
        except FitError as error:
            label = "" if result.label is None else f"{result.label}: "
            tell(f"{label}The form is unknown: {error}.")
            return None

    def _inspect_one(self, result: Result, fixed: Any) -> Result:
        zone = self._minimum_zone(result, fixed) if FORM in self.tolerances else None
        if self.offset:
            surface = surface_fit(result.fit, self.offset)
            result = dataclasses.replace(result, fit=surface, tip_fit=result.fit)
        verdicts = verdicts_on(
            self.tolerances, result.fit.shape, result.quantities, zone and zone.zone
        )
        return dataclasses.replace(result, verdicts=verdicts, zone_fit=zone)

    def inspect(self, results: Sequence[Result], fixed: Any) -> list[Result]:
        """The results of the surface itself, with their verdicts."""
        if not (self.offset or self.tolerances):
            return list(results)
        inspected = []
        for result in results:
            try:
                if result.fit is not None:
                    result = self._inspect_one(result, fixed)
            except FitError as error:  # the tip is larger than the shape
                if result.loaded.groups is None:
                    raise
                result = dataclasses.replace(result, fit=None, status=str(error))
            inspected.append(dataclasses.replace(result, is_judged=bool(self.tolerances)))
        return inspected

    def conclude(self, results: Sequence[Result]) -> None:
        """Raise if any result fails. A group without a fit does."""
        if self.tolerances and (failed := sum(not result.passes for result in results)):
            is_alone = results[0].loaded.groups is None
            which = "the result is" if is_alone else f"{failed:,} of {len(results):,} groups are"
            raise OutOfTolerance(f"{which} out of tolerance")
