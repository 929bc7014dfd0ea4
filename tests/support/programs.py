"""Programs that some tests need beside Python."""

import os
import shutil

import pytest


def program(*names):
    """The first of these on PATH. Without one a test is skipped, but never in CI."""
    found = next(filter(None, map(shutil.which, names)), None)
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
