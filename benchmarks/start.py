"""How long `predict` takes on one photo from a registered model, the first time and after that.

Usage, in a project: python benchmarks/start.py models:/headpose-demo@champion
"""

import os
import statistics
import sys
import tempfile

from common import DATA
from processes import HEADPOSE, cost

if len(sys.argv) != 2:
    sys.exit(__doc__)
with tempfile.TemporaryDirectory() as os.environ["HEADPOSE_CACHE"]:
    first, *later = (cost(HEADPOSE, "predict", sys.argv[1], min(DATA.glob("photos/*.jpg"))) for _ in range(6))
print(f"First: {first.seconds:.2f} s. Then: {statistics.median(run.seconds for run in later):.2f} s.")
