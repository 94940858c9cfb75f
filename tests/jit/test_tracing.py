"""Traced code against NumPy itself, and its derivatives against differences."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import shapefit
from shapefit.jit.compiler import Entry
from shapefit.jit.memory import data_of
from shapefit.jit.tracing import groups, sweeps
from shapefit.jit.tracing.derivatives import gradient
from shapefit.jit.tracing.graph import Sums, digest, iterate, ordered
from shapefit.jit.tracing.interpreter import interpret
from shapefit.jit.tracing.opaque import Opaque
from shapefit.jit.tracing.symbols import Untraceable, as_value, inputs
from shapefit.jit.types import TABLE, VOID

X, Y = inputs("point", 2)


def compiled(outputs, is_summed=False):
    operation = sweeps.sweep([as_value(output) for output in outputs], {"point": 2})

    def loop(points, out):
        operation(points.shape[0], data_of(out), data_of(points))

    entry = Entry(loop, VOID(TABLE, TABLE), vectorize=False)

    def run(points):
        out = np.empty((1 if is_summed else len(points), len(outputs)))
        entry.run(np.ascontiguousarray(points), out)
        return out.T

    return run


def interpreted(outputs, points):
    values = interpret(outputs, dict(zip((X, Y), points.T, strict=True)))
    return np.array(np.broadcast_arrays(points[:, 0], *values)[1:])


UNARY = [
    "negative",
    "absolute",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "sin",
    "cos",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "sinh",
    "cosh",
    "tanh",
    "arcsinh",
    "arccosh",
    "arctanh",
    "cbrt",
    "square",
    "reciprocal",
    "sign",
    "radians",
    "degrees",
]
BINARY = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "power",
    "arctan2",
    "copysign",
    "maximum",
    "minimum",
    "fmax",
    "fmin",
    "fmod",
    "remainder",
    "less",
    "greater_equal",
    "equal",
    "not_equal",
    "heaviside",
]


def test_each_function_gives_numpys_values_and_special_cases():
    def everything(x, y):
        powers = [x**n for n in (0, 2, 3, -2, 0.5, 1.5, -0.3)]
        others = [np.where(x > y, x, 2), np.clip(x, -1, y), 2.0**x, (x > 0) * y, (x < 1) & ~(y > 1)]
        unary, binary = (getattr(np, n)(x) for n in UNARY), (getattr(np, n)(x, y) for n in BINARY)
        cases = [
            np.select([x > 1, y > 1], [x, y], 7),
            np.piecewise(x, [x > 1, y > 1], [np.negative, 3]),
            np.piecewise(x, [x > 1], [2, np.square]),
            (x > y).astype(float),
        ]
        sigmoids = [special.erf(x), special.erfc(x), special.expit(x), special.ndtr(x)]
        return [*unary, *binary, *powers, *others, *cases, *sigmoids]

    edges = [0, 1, -1, 2, -3, 0.5, 1e-310, 1e-100, 709.7, 710, -745, -800, 1e12, np.inf, np.nan]
    values = np.r_[edges, np.random.default_rng(0).normal(0, 3, 30)]
    points = np.stack(np.meshgrid(values, values), axis=-1).reshape(-1, 2)
    with np.errstate(all="ignore"):
        expected = np.array(everything(*points.T), float)
    outputs = everything(X, Y)
    for found in (compiled(outputs)(points), interpreted(outputs, points)):
        assert_allclose(found, expected, 3e-13, 1e-322)


def test_the_elementary_functions_are_good_to_two_units():
    rng = np.random.default_rng(1)
    points = np.c_[rng.uniform(-700, 700, 50_000), 10 ** rng.uniform(-300, 300, 50_000)]

    def functions(x, y):
        return [np.exp(x), np.log(y), np.log(1 + x / 1e3), np.sin(x), np.cos(x * 1e9)]

    assert_allclose(compiled(functions(X, Y))(points), functions(*points.T), 3 * 2.0**-52, 2e-16)


SMOOTH = [
    *(getattr(np, name) for name in ("sin", "cos", "arctan", "tanh", "arcsinh", "square", "abs")),
    *(lambda a, f=f: f(np.sin(a) / 2) for f in (np.exp, np.expm1, np.tan, np.sinh, np.cosh)),
    *(lambda a, f=f: f(np.cos(a) / 2) for f in (np.arcsin, np.arccos, np.arctanh, np.log1p)),
    *(lambda a, f=f: f(a * a + 2) for f in (np.sqrt, np.log, np.cbrt, np.arccosh, np.log10)),
    *(special.erf, special.erfc, special.expit, special.ndtr, np.sinc),
    lambda a: np.where(a > 0, np.sqrt(a + 1), np.log(1 - a)),  # each is NaN where it is not taken
]
JOINS = [
    *(np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.logaddexp),
    lambda a, b: a / (2 + np.sin(b)),
    lambda a, b: (1 + a * a) ** np.sin(b),
    lambda a, b: np.arctan2(a, b * b + 1) + np.hypot(a + 9, b),
    lambda a, b: a % (2 + b * b),
]


def random_formula(rng, depth):
    if depth == 0:
        pick, shift = rng.integers(2), rng.normal()
        return lambda *point: point[pick] + shift
    outer, join = SMOOTH[rng.integers(len(SMOOTH))], JOINS[rng.integers(len(JOINS))]
    left, right = random_formula(rng, depth - 1), random_formula(rng, rng.integers(depth))
    return lambda *point: outer(join(left(*point), right(*point)))


def test_derivatives_of_random_formulas_match_differences():
    rng = np.random.default_rng(2)
    points, step = rng.uniform(-2, 2, (20, 2)), 1e-6
    for seed in range(150):
        formula = random_formula(np.random.default_rng(seed), 3)
        slopes = gradient(formula(X, Y), (X, Y))
        with np.errstate(invalid="ignore"):
            ahead, behind = (
                [formula(*(points + move).T) for move in h * np.eye(2)] for h in (step, -step)
            )
        found = compiled(slopes)(points) if seed < 8 else interpreted(slopes, points)
        assert_allclose(
            found, np.subtract(ahead, behind) / (2 * step), 1e-5, 1e-7, err_msg=str(seed)
        )


def test_slopes_at_zero_are_finite():
    slopes = gradient(abs(X) ** Y + np.sqrt(X * Y), (Y,))
    assert_array_equal(interpreted(slopes, np.array([[0, 0.5], [0, 2]])), 0)


def test_slopes_beside_special_points():
    points = np.array([[0, 1], [0, 2.5], [-2, 3], [1e-17, 2]])
    power, sinc = interpreted([*gradient(X**Y, (X,)), *gradient(np.sinc(X), (X,))], points)
    assert_allclose(power, [1, 0, 12, 2e-17])
    assert_allclose(sinc, [0, 0, -0.5, -(np.pi**2) / 3 * 1e-17])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_differences_suit_any_scale(scale):
    (value,) = Opaque(lambda x, y: np.array([np.sin(x / scale) + y])).results((X, Y), 1)
    points = np.c_[np.linspace(-3, 3, 9) * scale, np.full(9, 1e-20)]
    found = interpreted(gradient(value, (X, Y)), points)
    assert_allclose(found, [np.cos(points[:, 0] / scale) / scale, np.ones(9)], 1e-6)


@pytest.mark.parametrize("lanes", [4, 8])
def test_loops_and_sums_for_any_count(lanes, monkeypatch):
    monkeypatch.setattr(groups, "_lanes", lambda: lanes)
    (root,) = iterate(lambda r: ([(r + X / r) / 2], abs(r * r - X) < 1e-12 * X), [1.0], 99)
    sums = Sums(Y)
    each, total = (
        compiled([root, Y, -X]),
        compiled([*sums.gram([[root, 2 * X]]), sums.count()], True),
    )
    for count in range(20):
        x, weights = 10.0 ** np.arange(count) / 1e9, np.arange(count) % 3.0
        points = np.c_[np.where(weights > 0, x, np.nan), weights]
        assert_allclose(each(np.c_[x, weights]), [x**0.5, weights, -x], 1e-14)
        rows = np.c_[x**0.5, 2 * x]
        assert_allclose(total(points).ravel(), [*(rows.T * weights @ rows).flat, sum(weights > 0)])


def test_equal_monomials_share_a_sum():
    outputs = Sums().gram([[X * X, X * Y, Y * Y, X, Y, 1.0]])
    assert sum(symbol.operation == "total" for symbol in ordered(outputs)) == 15


@pytest.mark.parametrize("code", [np.mean, np.cumsum, np.sort, bool, lambda x: x * 1j])
def test_what_needs_the_numbers_is_refused(code):
    with pytest.raises(Untraceable):
        code(X)


def test_a_digest_tells_constants_and_loops_apart():
    def graphs():
        loops = [
            iterate(lambda r, k=k: ([r * X + k], 0.0), [1.0], n)
            for k, n in ((1, 5), (2, 5), (1, 6))
        ]
        return [[X + 0.1], [X + np.nextafter(0.1, 1)], [Y + 0.1], [X - 0.1], [X + 0.1, 1.0], *loops]

    digests = [digest(graph) for graph in graphs()]
    assert len(set(digests)) == len(digests)
    assert digests == [digest(graph) for graph in graphs()]


SCRIPT = """
import shapefit as sf
from shapefit.jit import compiler
compiled, compile = [], compiler._compile
compiler._compile = lambda *given, **options: compiled.append(1) or compile(*given, **options)
shape = sf.Model.explicit(lambda x, *, a=1.0: a + x / 16).shape_from({})
print(shape.distance((0, 1)), len(compiled))
"""


def test_a_later_process_compiles_again_only_if_the_emitter_changed(tmp_path):
    def run(folder):
        script = f"import sys; sys.path.insert(0, {str(folder)!r})\n{SCRIPT}"
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
        return [float(word) for word in done.stdout.split()]

    package = Path(shapefit.__file__).parent
    run(package.parent)
    assert run(package.parent) == [0, 0]
    shutil.copytree(package, tmp_path / "shapefit", ignore=shutil.ignore_patterns("__pycache__"))
    emitter = tmp_path / "shapefit/jit/tracing/emitter.py"
    emitter.write_text(emitter.read_text().replace('"subtract": "fsub"', '"subtract": "fadd"'))
    assert run(tmp_path)[0] != 0
