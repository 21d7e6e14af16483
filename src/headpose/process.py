"""How a command or a pod's task sets its process up, and how it ends."""

import logging
import os
import sys
from collections.abc import Callable

from headpose.errors import HeadposeError

ENVIRONMENT = {
    # No library reports home.
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # An MLflow server that is down is given seconds, not minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    # By default torch's threads spin so long for each other that one busy core slows training 50-fold.
    "GOMP_SPINCOUNT": "3000",
    # Our own messages say what these would.
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
    "OPENCV_LOG_LEVEL": "SILENT",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def guarded(work: Callable[[], object]) -> int:
    """Set the process up, do the work, and turn a user's mistake into a message and an exit status."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    log = logging.getLogger("headpose")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        work()
    except HeadposeError as error:
        log.error(f"error: {error}")
        return error.exit_status
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:  # a full disk, or a folder that cannot be written
        log.error(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 130
    return 0
