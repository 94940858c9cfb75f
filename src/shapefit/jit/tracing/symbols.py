"""`Symbol`: a number not yet known, on which arithmetic and NumPy's functions record a graph.

A value is a `Symbol` or a float. Truth is the float 1 or 0. Equal expressions are the same object,
so two graphs are compared with `is`, and nothing is computed twice.
"""

import functools
import math
import numbers
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

Value = Any

# The graph's operations are these functions of NumPy and `scipy.special`, and "where". All else is
# made of them.
ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt", "copysign")
TRUTHS = ("less", "less_equal", "equal", "logical_and", "logical_or", "logical_not")
STEPS = ("floor", "rint", *TRUTHS)
ELEMENTARY = ("exp", "log", "sin", "cos", "power")
LIBRARY = (
    *("tan", "arcsin", "arccos", "arctan", "arctan2", "expm1", "log1p", "cbrt", "fmod"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
)
SPECIAL = ("erf", "erfc")
_OPERATIONS = frozenset((*ARITHMETIC, *STEPS, *ELEMENTARY, *LIBRARY, *SPECIAL))
_HIGHEST_PRODUCT = 64  # of a whole power; each multiplication may round
_SMALL_ANGLE = 1e-4  # below it, two terms give sin(t) / t, whose own slope would cancel to noise

_nodes: "weakref.WeakValueDictionary[Any, Symbol]" = weakref.WeakValueDictionary()


class Untraceable(TypeError):
    """The code needs a symbol's number, or a function that the graph does not have."""


class Symbol:
    """The result of `operation` on `arguments`. Make one with `apply` or `inputs`."""

    __slots__ = ("__weakref__", "arguments", "operation")
    operation: Any
    arguments: tuple[Value, ...]

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **options: Any) -> Any:
        return _call_ufunc(ufunc, method, given, options)

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        if function.__name__ in _ARRANGING:
            return function._implementation(*given, **options)
        if function.__name__ in _BY_CASES:
            return _BY_CASES[function.__name__](*given, **options)
        return _by_element(function.__name__, *given, **options)

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, `np.exp` calls the method `exp` of each."""
        if name not in _FUNCTIONS:
            raise AttributeError(name)
        return functools.partial(_by_element, name, self)

    def astype(self, kind: Any) -> "Symbol":
        """As in `(x > 0).astype(float)`."""
        if np.dtype(kind) != np.float64:
            raise Untraceable(f"numbers of type {kind} cannot be traced")
        return self

    def __bool__(self) -> bool:
        raise Untraceable("a branch depends on a traced number")

    def __repr__(self) -> str:
        return f"<traced {self.operation}>"

    __hash__ = object.__hash__


class Symbols(np.ndarray[Any, Any]):
    """An array of values. NumPy's own array of objects would branch in `maximum` and `<`."""

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **options: Any) -> Any:
        return _call_ufunc(ufunc, method, given, options)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function.__name__ in _FUNCTIONS:
            return _by_element(function.__name__, *given, **options)
        return _wrapped(super().__array_function__(function, (np.ndarray,), given, options))


def vector(values: Any) -> Any:
    """These values as an array."""
    return np.array(list(values), object).view(Symbols)


def as_value(value: Any) -> Value:
    if type(value) is Symbol or type(value) is float:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return as_value(value.item())
    if isinstance(value, numbers.Real | np.bool_):
        return float(value)
    raise Untraceable(f"{value!r:.40} is not one real number")


def node(operation: Any, *arguments: Value) -> Any:
    """The one symbol for this expression, as it stands."""
    key = operation, *[id(a) if type(a) is Symbol else a.hex() for a in arguments]
    symbol = _nodes.get(key)
    if symbol is None:
        symbol = Symbol()
        symbol.operation, symbol.arguments = operation, arguments
        symbol = _nodes.setdefault(key, symbol)
    return symbol


def inputs(slot: Any, count: int) -> list[Any]:
    """Symbols for the first numbers of the argument that `slot` names."""
    return [node(("input", slot, i)) for i in range(count)]


def is_constant(value: Value, number: float) -> bool:
    return type(value) is float and value == number


def array_function(operation: str) -> Any:
    """What computes an operation on numbers."""
    if operation in SPECIAL:
        from scipy import special  # slow to import, but a formula that has these has done so

        return getattr(special, operation)
    return getattr(np, operation)


def apply(operation: Any, *arguments: Value) -> Value:
    """As `node`, but what is known now is worked out now."""
    if operation == "where" and (type(arguments[0]) is float or _same(*arguments[1:])):
        return arguments[2 if is_constant(arguments[0], 0) else 1]
    if operation in _OPERATIONS and Symbol not in map(type, arguments):
        with np.errstate(all="ignore"):
            return float(array_function(operation)(*arguments))
    shortcut = _shortcut(operation, *arguments) if len(arguments) == 2 else None
    return node(operation, *arguments) if shortcut is None else shortcut


def _same(a: Value, b: Value) -> bool:
    return a is b or (type(b) is float and is_constant(a, b))


def _shortcut(operation: Any, a: Value, b: Value) -> Value:
    """Derivatives are mostly zeros and ones. None where there is no shortcut."""
    if operation in ("add", "multiply", "logical_and") and type(a) is float:
        a, b = b, a
    if type(b) is not float:
        if is_constant(a, 0) and operation in ("subtract", "divide"):
            return -b if operation == "subtract" else 0.0
        return None
    if operation == "power":
        return _constant_power(a, b)
    if b == 0 and operation in ("add", "subtract", "multiply"):
        return 0.0 if operation == "multiply" else a
    return a if b == 1 and operation in ("multiply", "divide") else None


def _constant_power(base: Any, exponent: float) -> Value:
    if not abs(exponent) <= _HIGHEST_PRODUCT or exponent % 0.5:
        return None
    if exponent < 0:
        return 1 / base**-exponent
    if exponent <= 1:
        return {0: 1.0, 1: base}[int(exponent)] if exponent != 0.5 else apply("sqrt", base)
    if exponent % 1:
        return None  # the derivatives of a product with a root would be 0·∞ at zero
    half = base ** (exponent // 2)
    return half * half * base ** (exponent % 2)


def where(condition: Value, yes: Value, no: Value) -> Value:
    return apply("where", as_value(condition), as_value(yes), as_value(no))


def _remainder(a: Value, b: Value) -> Value:
    rest = np.fmod(a, b)
    return where(rest * np.sign(b) < 0, rest + b, rest)


def _clip(x: Value, low: Value, high: Value) -> Value:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _sinc(x: Value) -> Value:
    t = math.pi * x
    return where(abs(t) < _SMALL_ANGLE, 1 - t * t / 6, np.sin(t) / t)


def _select(conditions: Any, choices: Any, default: Value = 0.0) -> Value:
    """The first condition that holds decides."""
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = where(condition, choice, default)
    return default


def _piecewise(x: Value, conditions: Any, pieces: Any) -> Value:
    """The last condition that holds decides, and a piece beyond them is for where none does."""
    values = [piece(x) if callable(piece) else piece for piece in pieces]
    count = len(conditions)
    return _select(conditions[::-1], values[:count][::-1], *values[count:])


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: functools.partial(apply, name) for name in _OPERATIONS},
    **dict.fromkeys(("positive", "conjugate", "copy"), lambda x: x),
    **dict.fromkeys(("radians", "deg2rad"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: x * (180 / math.pi)),
    "where": where,
    "clip": _clip,
    "remainder": _remainder,
    "greater": lambda a, b: apply("less", b, a),
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "not_equal": lambda a, b: np.logical_not(a == b),
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < math.inf,
    "maximum": lambda a, b: where(np.logical_or(a < b, b != b), b, a),  # a NaN wins, as in NumPy
    "minimum": lambda a, b: where(np.logical_or(b < a, b != b), b, a),
    "fmax": lambda a, b: where(np.logical_or(a < b, a != a), b, a),
    "fmin": lambda a, b: where(np.logical_or(b < a, a != a), b, a),
    "sign": lambda x: where(x > 0, 1, where(x < 0, -1, where(x == 0, 0, math.nan))),
    "heaviside": lambda x, middle: where(x == 0, middle, (np.sign(x) + 1) / 2),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: np.copysign(np.floor(abs(x)), x),
    "floor_divide": lambda a, b: np.rint((a - _remainder(a, b)) / b),
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "float_power": lambda a, b: apply("power", a, b),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "exp2": lambda x: np.exp(x * math.log(2)),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
    "sinc": _sinc,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "ndtr": lambda x: apply("erfc", -math.sqrt(0.5) * x) / 2,
    "zeros_like": lambda x: 0.0,
    "ones_like": lambda x: 1.0,
    "full_like": lambda x, value: value,
}
_BY_CASES: dict[str, Callable[..., Value]] = {"select": _select, "piecewise": _piecewise}
_ARRANGING = ("stack", "polyval")  # NumPy's own code for these works on symbols, point by point


def _wrapped(result: Any) -> Any:
    """An array of objects as `Symbols`, or as its one value."""
    is_table = isinstance(result, np.ndarray) and result.dtype == object
    return (result.view(Symbols) if result.ndim else result.item()) if is_table else result


def _by_element(name: str, *given: Any, **options: Any) -> Any:
    """The function of this name, on values or on arrays of them."""
    if name not in _FUNCTIONS or options:
        raise Untraceable(f"{name} cannot be traced")
    if any(isinstance(a, list | tuple) or getattr(a, "ndim", 0) for a in given):
        each = np.frompyfunc(functools.partial(_by_element, name), len(given), 1)
        return _wrapped(each(*[np.asarray(a, object) for a in given]))
    return as_value(_FUNCTIONS[name](*[a if a is None else as_value(a) for a in given]))


def _call_ufunc(ufunc: Any, method: str, given: Any, options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if name == "matmul" and not options:
        return _wrapped(np.matmul(*[np.asarray(a, object) for a in given]))
    if method == "reduce" and isinstance(given[0], Symbols):
        pairwise = np.frompyfunc(functools.partial(_by_element, name), 2, 1, identity=None)
        return _wrapped(pairwise.reduce(np.asarray(given[0]), options.get("axis", 0)))
    if method != "__call__":
        raise Untraceable(f"{name}.{method} cannot be traced")
    return _by_element(name, *given, **options)


def _operator(name: str, is_swapped: bool = False) -> Callable[..., Any]:
    function = _FUNCTIONS[name]

    def operate(*given: Any) -> Any:
        given = given[::-1] if is_swapped else given
        if type(given[0]) in (Symbol, float) and type(given[-1]) in (Symbol, float):
            return function(*given)
        return _by_element(name, *given)

    return operate


_BINARY = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"},
    **{"mod": "remainder", "floordiv": "floor_divide", "and": "logical_and", "or": "logical_or"},
}
_OTHERS = {
    **{"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "logical_not"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
    **{"eq": "equal", "ne": "not_equal"},
}
for _short, _name in (_BINARY | _OTHERS).items():
    setattr(Symbol, f"__{_short}__", _operator(_name))
for _short, _name in _BINARY.items():
    setattr(Symbol, f"__r{_short}__", _operator(_name, is_swapped=True))
