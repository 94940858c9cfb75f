"""Write `reference.md` from the docstrings of the public names: `make reference`."""

import ast
import functools
import inspect
import itertools
import re
import textwrap
from pathlib import Path

import shapefit as sf
from shapefit.shapes._fields import Field
from shapefit.shapes._shape import Shape

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Reference

Every public name, for looking up a call. `make reference` builds this page from the docstrings, so
`help(sf.fit)` says the same. The examples follow `import numpy as np` and `import shapefit as sf`.
"""


def signature(name, function):
    """Without the annotations, which the prose gives better."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def prose(thing):
    """The docstring, with its examples fenced."""
    text = re.sub(r">>> import (shapefit as sf|numpy as np)\n", "", inspect.getdoc(thing) or "")
    return "\n\n".join(
        f"```pycon\n{block}\n```" if block.startswith(">>>") else block
        for block in text.split("\n\n")
    )


def documented_attributes(kind):
    """Annotations in the class's body, each with the string that follows it."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    for node, following in itertools.pairwise([*body, None]):
        if isinstance(node, ast.AnnAssign):
            is_text = isinstance(following, ast.Expr)
            yield node.target.id, following.value.value if is_text else ""


def members(kind, shared):
    """Each public member's heading and summary, but for those that the class `shared` gives."""
    known = {*dir(shared), *shared.__annotations__, *kind._fields} if shared else set()
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("shapefit") or base is shared:
            continue
        found = dict(documented_attributes(base))
        for name, member in vars(base).items():
            if name.startswith("_") or isinstance(member, Field):
                continue
            if isinstance(member, property | functools.cached_property):
                found[name] = member.__doc__
            elif inspect.isroutine(member):
                found[signature(name, getattr(kind, name))] = getattr(kind, name).__doc__
        for name, text in found.items():
            if not name.startswith("_") and name not in known:
                yield name, " ".join((text or "").split(">>>")[0].split()).replace("|", r"\|")


def entry(name, thing):
    is_class = inspect.isclass(thing)
    is_shape = is_class and issubclass(thing, Shape) and thing is not Shape
    parts = [f"### {name}"]
    if not is_class or is_shape or name in ("Accumulator", "ImplicitModel"):
        parts.append(f"`{signature(f'sf.{name}', thing)}`")
    parts.append(prose(thing))
    if is_class and (rows := dict(members(thing, Shape if is_shape else None))):
        table = (f"| `{member}` | {text} |" for member, text in rows.items())
        parts.append("\n".join(["| Member | Meaning |", "|---|---|", *table]))
    return "\n\n".join(parts)


def page():
    things = {name: getattr(sf, name) for name in sf.__all__}
    classes = {name: thing for name, thing in things.items() if inspect.isclass(thing)}
    shapes = {name: kind for name, kind in classes.items() if issubclass(kind, Shape)}
    sections = {
        "Functions": {name: thing for name, thing in things.items() if name not in classes},
        "Results, models and errors": {n: kind for n, kind in classes.items() if n not in shapes},
        "Shapes": {"What all shapes have": Shape, **shapes},
    }
    parts = [HEAD.strip()]
    for title, named in sections.items():
        links = ", ".join(f"[{name}](#{name.lower().replace(' ', '-')})" for name in named)
        parts += [f"## {title}", links, *itertools.starmap(entry, named.items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
