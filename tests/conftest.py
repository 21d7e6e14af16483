import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def real_data():
    folder = (ROOT / os.environ.get("HEADPOSE_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip("no real data: set HEADPOSE_TEST_DATA")
    return folder
