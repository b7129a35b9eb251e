"""Where things are, unless an option or the environment says otherwise."""

from pathlib import Path

CONFIG = Path("tidings.yaml")
DB = "sqlite:///tidings.db"
DEV_DB = "sqlite:///tidings-dev.db"
HOST = "127.0.0.1"
PORT = 8400
URL = f"http://{HOST}:{PORT}"
