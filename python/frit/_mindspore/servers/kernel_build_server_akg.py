"""Starts the server of the very frit that holds this file, however the user's process found it."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3]))
    from frit._mindspore import server

    server.main(*map(int, sys.argv[1:]))
