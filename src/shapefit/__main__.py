"""`python -m shapefit` is the `shapefit` command."""

import sys

from .cli import main

sys.exit(main())
