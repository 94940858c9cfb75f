"""The commands, their flags and their help."""

import argparse
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from ..catalog import shape_names

_EXAMPLES = {
    "fit": """\
  shapefit fit circle bore.csv
  shapefit fit cylinder scan.laz --ransac --plot pipe.png
  shapefit fit circle holes.xlsx --by hole --format csv
  shapefit fit sphere ball.xyz --fix radius=12.7 --residuals errors.csv
  shapefit fit cylinder bore.csv --tolerance form=0.005 --form-plot form.png
  cat profile.txt | shapefit fit line - --columns 2,3 --format json
""",
    "detect": """\
  shapefit detect room.ply --labels shapes.ply
  shapefit detect plant.laz --shapes plane,cylinder --format csv
""",
    "segment": """\
  shapefit segment outline.csv --plot pieces.png
  shapefit segment sweep.txt --shapes line --export walls.dxf
""",
    "explore": """\
  shapefit explore
  shapefit explore edge.csv
""",
}
_HELP_WIDTH = 78  # as argparse wraps on a terminal of 80 columns
_ZONE_METHODS = ("minimum-zone", "inscribed", "circumscribed")  # `fitters` would load Numba
USUAL_SHAPES = {2: "line,circle,ellipse", 3: "plane,sphere,cylinder,cone,torus"}  # for `detect`
_LABELS_HELP = "write each point with its shape's number, to a .csv or .ply"
_FILE_HELP = (
    "a text table (CSV, TSV, TXT, XYZ, PTS, ASC), an XLSX, Parquet or NPY file, a point cloud"
    " (PLY, PCD, LAS, LAZ, E57, PTX) or a mesh (STL, OBJ, OFF, PLY); - for standard input"
)


class UsageError(Exception):
    """The command was called wrongly."""


class OutOfTolerance(Exception):
    """The results have been printed, and not all of them pass."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see '{self.prog} --help')")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import PackageNotFoundError, version

        try:
            print("shapefit", version("shapefit"))
        except PackageNotFoundError:
            print("shapefit (not installed)")
        parser.exit()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    args, unknown = _build_parser().parse_known_args(argv)
    if unknown:
        raise UsageError(
            f"unrecognized arguments: {' '.join(unknown)} (see 'shapefit {args.command} --help')"
        )
    return args


def _build_parser() -> argparse.ArgumentParser:
    names = ", ".join(shape_names())
    shapes = textwrap.fill(names, _HELP_WIDTH, initial_indent="  ", subsequent_indent="  ")
    firsts = "".join(examples.splitlines(keepends=True)[0] for examples in _EXAMPLES.values())
    parser = _Parser(
        prog="shapefit",
        description="Fit shapes to the points in a file.",
        epilog=f"shapes:\n{shapes}\n\nexamples:\n{firsts}\n"
        "exit status: 0, or 1 for bad data or no fit, 2 for a wrong call, or 3 out of tolerance",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary.capitalize() + ".",
            epilog="examples:\n" + _EXAMPLES[name],
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    _add_fit(add_command("fit", "fit one shape, or one to each group of points"))
    _add_detect(add_command("detect", "find all the shapes in a scan"))
    _add_segment(add_command("segment", "split an ordered contour into lines and arcs"))
    explore = add_command("explore", "compare plain and robust fits in a window")
    explore.add_argument("file", metavar="FILE", nargs="?", help="2D points; made up if left out")
    _add_reading(explore)
    return parser


def _add_fit(command: argparse.ArgumentParser) -> None:
    command.add_argument("shape", metavar="SHAPE", help=", ".join(shape_names()))
    command.add_argument("file", metavar="FILE", help=_FILE_HELP)
    add = command.add_argument_group("fitting").add_argument
    add(
        "--method",
        choices=["geometric", "direct", "taubin", "hyper", *_ZONE_METHODS],
        metavar="M",
        help="geometric (least orthogonal distance, the default), direct, taubin or hyper; for"
        f" inspection, {', '.join(_ZONE_METHODS)}",
    )
    add("--ransac", action="store_true", help="leave out the outliers")
    _add_search(add, "; implies --ransac")
    add("--by", metavar="COLUMN", help="fit one shape for each label in this column")
    add(
        "--shared",
        metavar="NAME",
        action="append",
        default=[],
        help="with --by, fit the groups jointly with this field in common, as center, diameter or"
        " axis; may be repeated",
    )
    add("--weights", metavar="COLUMN", help="a relative weight for each point")
    add(
        "--sigma",
        metavar="VALUE|COLUMN",
        type=_errors,
        default=[],
        help="the points' standard deviation, or one for each coordinate, as 0.02 or sx,sy or 0,sy",
    )
    add(
        "--fix",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="hold a field, as diameter=22, direction=0,0,1 or angle=30deg (an angle without"
        " 'deg' is in radians); may be repeated",
    )
    _add_inspection(command)
    _add_reading(command)
    _add_output(command, "--residuals", "OUT.csv", "write each point with its distance")


def _add_inspection(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("inspection").add_argument
    add("--tip-radius", metavar="R", type=_distance, help="the points are centres of a probe's tip")
    add(
        "--probed",
        choices=["inside", "outside"],
        help="where the tip was: inside a hole, or outside a shaft or on a plane's positive side",
    )
    add(
        "--tolerance",
        metavar="NAME=LOW:HIGH",
        action="append",
        default=[],
        help="pass or fail, as diameter=11.98:12.02 or 12+-0.02, form=0.005, normal=0,0,1:0.1deg or"
        " position=10,5:0.2; may be repeated",
    )
    add("--form-plot", metavar="OUT.png", help="draw the deviations from the shape, magnified")


def _add_detect(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help=_FILE_HELP)
    add = command.add_argument_group("detection").add_argument
    add(
        "--shapes",
        metavar="A,B",
        help="the kinds to look for; by default "
        + " and ".join(f"{names} in {d}D" for d, names in USUAL_SHAPES.items()),
    )
    _add_search(add, "")
    _add_reading(command)
    _add_output(command, "--labels", "OUT", _LABELS_HELP)


def _add_segment(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="2D points, in order along the contour")
    add = command.add_argument_group("splitting").add_argument
    add("--shapes", metavar="A,B", default=USUAL_SHAPES[2], help="default: %(default)s")
    add(
        "--closed",
        action=argparse.BooleanOptionalAction,
        help="whether the last point leads back to the first; told from the points if left out",
    )
    _add_threshold(add, "")
    _add_reading(command)
    _add_output(command, "--labels", "OUT", _LABELS_HELP)


def _add_threshold(add: Any, remark: str) -> None:
    add(
        "--threshold",
        metavar="T",
        type=_distance,
        help=f"how far an inlier may lie, in the file's units; found if left out{remark}",
    )


def _add_search(add: Any, remark: str) -> None:
    _add_threshold(add, remark)
    add(
        "--limit",
        metavar="NAME=LOW:HIGH",
        action="append",
        default=[],
        help="accept only shapes within a range, as diameter=8:12, radius=:5 or, within an angle"
        f" of an axis, normal=0,0,1:10deg; may be repeated{remark}",
    )
    add(
        "--min-inliers",
        metavar="N",
        type=_count,
        help=f"accept only shapes with this many points{remark}",
    )


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading").add_argument
    add("--columns", metavar="A,B", help="the coordinates, by name or by number from 1")
    add("--skip-invalid", action="store_true", help="drop and count the rows with a bad cell")
    add("--decimal", choices=["point", "comma"], help="the decimal mark, if 1,234 is ambiguous")
    add("--sheet", metavar="NAME", help="the worksheet, if several hold a table")
    add("--samples", metavar="N", type=_count, help="for a mesh, N points spread over its faces")


def _add_output(command: argparse.ArgumentParser, flag: str, metavar: str, purpose: str) -> None:
    add = command.add_argument_group("output").add_argument
    add("--format", choices=["text", "json", "csv"], default="text", help="default: text")
    add(flag, metavar=metavar, help=purpose)
    add("--export", metavar="OUT", help="write the covered parts, to a .ply, .obj or .dxf")
    add("--plot", metavar="OUT.png", help="draw the result, to a .png, .svg, .pdf or .jpg")


def _distance(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    advice = "; write it with a decimal point" * ("," in text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number{advice}")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _errors(text: str) -> list[float | str]:
    """A number or a column's name, or one of them for each coordinate."""
    if re.fullmatch(r"\d+,0\d+", text):
        raise argparse.ArgumentTypeError(f"write {text!r} with a decimal point")
    items: list[float | str] = []
    for part in text.split(","):
        try:
            error = float(part)
        except ValueError:
            items.append(part)
            continue
        # One coordinate among several may be exact, as in ordinary regression.
        items.append(0.0 if error == 0 and "," in text else _distance(part))
    if not any(items):
        raise argparse.ArgumentTypeError(f"{text!r} gives no coordinate an error")
    return items
