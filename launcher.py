"""Starts the `forgetmenot` command. In the wheel, this file is the package's `__init__.py`."""

import os
import sys
from pathlib import Path


def main() -> None:
    # Our modules import each other by bare name, in a checkout and in site-packages alike.
    sys.path.insert(0, str(Path(__file__).parent))
    # Databases, exports and backups hold private text.
    os.umask(0o077)
    from commands import cli

    cli(prog_name="forgetmenot")


if __name__ == "__main__":
    main()
