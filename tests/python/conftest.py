"""Lets these tests import the package that the build made, which lies beside its C library."""
import os
import sys
from pathlib import Path

BUILD = os.environ.get("TILEDIFF_BUILD", Path(__file__).resolve().parents[2] / "build")
sys.path.insert(0, str(Path(BUILD).resolve() / "python"))
