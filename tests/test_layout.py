"""What the import linter cannot see of the package's layout."""

from collections import Counter
from pathlib import Path

import shapefit

PACKAGE = Path(shapefit.__file__).parent


def test_no_folder_but_that_of_shapes_outgrows_a_glance():
    sizes = Counter(path.parent.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    assert {folder for folder, size in sizes.items() if size > 20} <= {"shapes"}
