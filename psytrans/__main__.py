"""`python -m psytrans` is the `psytrans` command."""

import sys

from psytrans.cli import main

sys.exit(main())
