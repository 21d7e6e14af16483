"""Errors in degrees, for each face. A metric is their mean, so none depends on a batch size."""

import numpy as np
import pandas as pd

from headpose.geometry import rotations
from headpose.geometry.rotations import AXES

METRICS = [*AXES, "mae", "geodesic", "maev"]


def errors(predicted: np.ndarray, true: np.ndarray, labels: np.ndarray | None = None) -> pd.DataFrame:
    """Compare rotations (n, 3, 3). `labels` are the true Euler angles as the dataset wrote them.

    As in the literature, the predicted yaw is folded into ±90°, unless the label's is beyond that.
    Then the prediction is read by whichever of its two triples is nearer.
    """
    labels = rotations.to_euler(true) if labels is None else labels
    folded = rotations.folded_euler(predicted)
    first, second = (
        np.abs(rotations.wrap(angles - labels)) for angles in (folded, rotations.other_euler(folded))
    )
    use_second = (np.abs(labels[:, 0]) > 90) & (second.sum(axis=1) < first.sum(axis=1))
    per_axis = np.where(use_second[:, None], second, first)
    sines = np.linalg.norm(np.cross(predicted, true, axis=-2), axis=-2)
    between_columns = np.degrees(np.arctan2(sines, (predicted * true).sum(axis=-2)))
    return pd.DataFrame(per_axis, columns=AXES).assign(
        mae=per_axis.mean(axis=1),
        geodesic=rotations.geodesic(predicted, true),
        maev=between_columns.mean(axis=1),
    )
