"""300W-LP and AFLW2000: a `.mat` file beside each `.jpg`."""

import re
from functools import partial

import numpy as np

from headpose.datasets.sample import Label, Listing, Sample
from headpose.geometry import rotations
from headpose.geometry.crop import bounds

IMAGE_SIDE = 450

# 300W-LP's own landmarks belong to the unturned source face, so its box is that of a mean face in the
# labelled pose. These are one half's outermost landmarks, in thousands of the label's
# units, from a least-squares fit to the unturned views.
JAW = [[73, -20, -24], [66, 25, -30], [53, 63, -44], [27, 85, -70], [0, 91, -94]]
BROW_AND_NOSE = [[58, -38, -79], [36, -48, -95], [11, -42, -108], [0, 5, -131]]
HALF_FACE = 1000.0 * np.array(JAW + BROW_AND_NOSE)
MEAN_FACE = np.concatenate([HALF_FACE, HALF_FACE * [-1, 1, 1]])

# Every view of a photo, mirrored or not, has one subject. So do AFW's and HELEN's photos of one number.
SOURCE_PHOTO = re.compile(r"(?:AFW|HELEN|IBUG|LFPW)_\D*\d+")


def list_samples(root: str, files: list[str]) -> Listing:
    images = {name[:-4]: name for name in files if name.lower().endswith(".jpg")}
    labels = {name[:-4]: name for name in files if name.lower().endswith(".mat")}
    samples, views = [], 0
    for stem in sorted(images.keys() | labels.keys()):
        image, label = images.get(stem, f"{stem}.jpg"), labels.get(stem, f"{stem}.mat")
        base = stem.rpartition("/")[2]
        source = SOURCE_PHOTO.match(base)
        views += bool(source)
        read = partial(read_label, f"{root}/{label}")
        subject = source.group() if source else base
        samples.append(Sample(image, f"{root}/{image}", f"{root}/{label}", label, read, subject))
    return Listing("300w_lp" if views else "aflw2000", samples, angle_limit=99)


def read_label(path: str) -> Label:
    from scipy.io import loadmat

    try:
        fields = loadmat(path, variable_names=["Pose_Para", "pt3d_68"], appendmat=False)
        pitch, yaw, roll, x, y, _, scale = fields["Pose_Para"][0].astype(float)
    except FileNotFoundError:
        raise
    except Exception as error:  # SciPy raises half a dozen types for a damaged file
        raise ValueError(f"not a MATLAB file with Pose_Para ({error})") from None
    angles = tuple(np.degrees([yaw, pitch, roll]))
    if "pt3d_68" in fields:
        return Label(angles, bounds(fields["pt3d_68"][:2].T))
    return Label(angles, bounds(scale * MEAN_FACE @ rotations.from_euler(angles)[:2].T + [x, IMAGE_SIDE - y]))
