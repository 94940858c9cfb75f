"""The explorer's widgets, and how they act on an experiment."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton
from matplotlib.figure import Figure
from matplotlib.widgets import Button, CheckButtons, RadioButtons, Slider

from ...solvers.fields import Kind
from ..outline import outline
from ..scene import subsample
from ..style import INLIER, NEUTRAL, OUTLIER, SHAPE, dots, tidy_ticks
from .experiment import HALF_SIDE, METHODS, SHAPES, Experiment, Outcome

_COLORS = {"true shape": "black", "plain fit": "#7b3fb0", "RANSAC": SHAPE}
_CLICK_RADIUS = 6  # pixels; about a pointer's width
_PAUSE = 700  # milliseconds between the data sets of a run, to take each in
_MOST_DOTS = 50_000  # more make dragging lag
_LEFT, _WIDTH = 0.665, 0.315  # of the column of controls


class Window:
    def __init__(self, figure: Figure, experiment: Experiment) -> None:
        self.figure, self.experiment, self.is_running = figure, experiment, False
        self.compiled: set[tuple[str, str, bool]] = set()
        self.timer = figure.canvas.new_timer(_PAUSE)
        self.timer.add_callback(self.new_data)
        self._add_view()
        self._add_choices()
        if experiment.given is None:
            self._add_generator()
        else:
            self.reset = self._button("Restore the points", (_LEFT, 0.64, _WIDTH), self.regenerate)
        top = 0.47 if experiment.given is None else 0.59
        self.reports = {
            name: figure.text(
                _LEFT, top - drop, "", color=color, va="top", fontsize=9, parse_math=False
            )
            for (name, color), drop in zip(_COLORS.items(), (0, 0.115, 0.275), strict=True)
        }
        figure.canvas.mpl_connect("button_press_event", self._click)
        figure.canvas.mpl_connect("close_event", lambda _: self.timer.stop())

    def _add_view(self) -> None:
        ax = self.ax = self.figure.add_axes((0.085, 0.06, 0.555, 0.86))
        ax.set_aspect("equal", adjustable="datalim")
        given = self.experiment.given
        square = np.array([[-HALF_SIDE] * 2, [HALF_SIDE] * 2])
        ax.update_datalim(square if given is None else given)
        ax.autoscale_view()
        tidy_ticks(ax)
        empty, among = np.empty((0, 2)), min(len(self.experiment.points), _MOST_DOTS)
        self.outliers, self.inliers = (dots(ax, empty, color, among) for color in (OUTLIER, INLIER))
        self.curves = {
            name: ax.plot([], [], color=color, linewidth=2, label=name)[0]
            for name, color in _COLORS.items()
        }
        self.curves["true shape"].set(linewidth=1, linestyle="--", zorder=3)
        named = list(self.curves.values())[given is not None :]
        ax.legend(handles=named, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
        self.status = self.figure.text(0.085, 0.972, "", color=NEUTRAL, fontsize=9)

    def _panel(self, title: str, left: float, width: float) -> Axes:
        ax = self.figure.add_axes((left, 0.77, width, 0.15), frameon=False)
        ax.set_title(title, loc="left", fontsize=10, fontweight="bold")
        return ax

    def _add_choices(self) -> None:
        now = self.experiment
        self.shapes = RadioButtons(
            self._panel("Shape", _LEFT, 0.16), SHAPES, SHAPES.index(now.shape)
        )
        choose = self.regenerate if now.given is None else self.change
        self.shapes.on_clicked(lambda name: choose(shape=name))
        self.methods = RadioButtons(self._panel("Method", _LEFT + 0.18, 0.135), METHODS)
        self.methods.on_clicked(lambda name: self.change(method=name))
        place = self.figure.add_axes((_LEFT, 0.71, 0.16, 0.05), frameon=False)
        self.switch = CheckButtons(place, ["RANSAC"], [now.robust])
        self.switch.on_clicked(lambda _: self.change(robust=self.switch.get_status()[0]))

    def _add_generator(self) -> None:
        def slider(label: str, bottom: float, *span: float, **options: Any) -> Slider:
            place = self.figure.add_axes((_LEFT + 0.09, bottom, _WIDTH - 0.13, 0.035))
            return Slider(place, label, *span, initcolor="none", **options)

        now = self.experiment
        self.noise = slider("noise", 0.66, 0, 1, valinit=now.noise, valstep=0.01, valfmt="%.2f")
        self.noise.on_changed(lambda noise: self.regenerate(noise=noise))
        self.share = slider(
            "good points", 0.61, 0, 100, valinit=100 * now.share, valstep=1, valfmt="%.0f%%"
        )
        self.share.on_changed(lambda percent: self.regenerate(share=percent / 100))
        self.fresh = self._button("New data", (_LEFT, 0.525, 0.15), self.new_data)
        self.run = self._button("Run", (_LEFT + 0.165, 0.525, 0.15), self.toggle_run)

    def _button(self, label: str, place: tuple[float, float, float], action: Any) -> Button:
        button = Button(self.figure.add_axes((*place, 0.055)), label, useblit=False)
        button.on_clicked(lambda _: action())
        return button

    def change(self, **settings: Any) -> None:
        """Fit the same points again."""
        vars(self.experiment).update(settings)
        self.refresh()

    def regenerate(self, **settings: Any) -> None:
        """Make the points afresh, without those that clicks added or removed."""
        vars(self.experiment).update(settings)
        self.experiment.generate()
        self.refresh()

    def new_data(self) -> None:
        self.regenerate(seed=self.experiment.seed + 1)

    def toggle_run(self) -> None:
        self.is_running = not self.is_running
        self.run.label.set_text("Stop" if self.is_running else "Run")
        (self.timer.start if self.is_running else self.timer.stop)()
        self.figure.canvas.draw_idle()

    def _click(self, event: Any) -> None:
        is_zooming = self.figure.canvas.widgetlock.locked()
        if event.inaxes is not self.ax or event.button != MouseButton.LEFT or is_zooming:
            return
        points = self.experiment.points
        gaps = np.linalg.norm(self.ax.transData.transform(points) - (event.x, event.y), axis=1)
        if gaps.min(initial=np.inf) <= _CLICK_RADIUS:
            self.change(points=np.delete(points, gaps.argmin(), axis=0))
        else:
            self.change(points=np.vstack([points, (event.xdata, event.ydata)]))

    def refresh(self) -> None:
        """Fit the points under the present settings, and show the result."""
        now, canvas = self.experiment, self.figure.canvas
        if (settings := (now.shape, now.method, now.robust)) not in self.compiled:
            self.compiled.add(settings)
            self.status.set_text("Fitting… The first use of a shape takes some seconds to compile.")
            canvas.draw()
            canvas.flush_events()
        outcomes = now.outcomes()

        robust = outcomes["RANSAC"].fit if now.robust else None
        mask = np.ones(len(now.points), bool) if robust is None else np.asarray(robust.inliers)
        self.inliers.set_data(subsample(now.points[mask], _MOST_DOTS).T)
        self.inliers.set_color(NEUTRAL if robust is None else INLIER)
        self.outliers.set_data(subsample(now.points[~mask], _MOST_DOTS).T)
        if now.truth is not None:
            self.curves["true shape"].set_data(now.true_curve.T)
            self.reports["true shape"].set_text(f"true shape\n{_described(now.truth, 3)}")
        for name in ("plain fit", "RANSAC"):
            outcome = outcomes.get(name)
            fit = outcome and outcome.fit
            self.curves[name].set_data(outline(fit, now.points).T if fit else ([], []))
            self.reports[name].set_text(_report(name, outcome) if outcome else "")
        self.status.set_text(
            f"{len(now.points):,} points. Click to add one, or on one to remove it."
        )
        canvas.draw_idle()


def _report(name: str, outcome: Outcome) -> str:
    fit = outcome.fit
    if fit is None:
        return textwrap.fill(f"{name} failed: {outcome.failure}", 50, max_lines=7)
    heading = f"{name}: rms {fit.rms:.3g}"
    if outcome.error is not None:
        heading = f"{name}: {outcome.error:.3f} from the true shape"
    decimals = int(np.clip(2 - np.log10(fit.rms or 1e-6), 3, 9)) if outcome.error is None else 3
    lines = [heading, _described(fit.shape, decimals)]
    if fit.threshold is not None:
        lines.append(
            f"{fit.n_points:,} inliers, threshold {fit.threshold:.3g}, {fit.trials:,} trials"
        )
    return "\n".join(lines)


def _described(shape: Any, decimals: int) -> str:
    lines = []
    for name, kind in shape.field_kinds.items():
        value = getattr(shape, name)
        numbers = ", ".join(f"{number:.{decimals}f}" for number in np.ravel(value))
        shown = f"{np.degrees(value):.1f}°" if kind == Kind.ANGLE else numbers
        lines.append(f"    {name.replace('_', ' ')}  {shown}")
    return "\n".join(lines)
