"""`python -m graphknn`."""

import sys

from graphknn.cli import main

if __name__ == "__main__":
    sys.exit(main())
