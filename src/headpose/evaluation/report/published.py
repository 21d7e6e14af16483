"""Published errors in degrees, as Lyu and Wang print them in their Tables II to VI."""

SOURCE = (
    "Lyu and Wang, 9D Rotation Representation-SVD Fusion with Deep Learning for Unconstrained Head Pose "
    "Estimation"
)

# Yaw, pitch, roll and MAE on AFLW2000, then on BIWI
TABLE_II = {
    "HopeNet": (6.40, 6.53, 5.39, 6.11, 4.54, 5.15, 3.37, 4.36),
    "FSA-Net": (4.50, 6.08, 4.64, 5.07, 4.64, 5.61, 3.57, 4.61),
    "HPE": (4.80, 6.18, 4.87, 5.28, 3.12, 5.18, 4.57, 4.29),
    "QuatNet": (3.97, 5.62, 3.92, 4.50, 2.94, 5.49, 4.01, 4.15),
    "WHENet": (5.11, 6.24, 4.92, 5.42, 3.99, 4.39, 3.06, 3.81),
    "TriNet": (4.04, 5.77, 4.20, 4.67, 4.11, 4.76, 3.05, 3.97),
    "FDN": (3.78, 5.61, 3.88, 4.42, 4.52, 4.70, 2.56, 3.93),
    "6DRepNet": (3.63, 4.91, 3.37, 3.97, 3.24, 4.48, 2.68, 3.47),
    "9D-EfficientNet": (3.57, 4.69, 3.28, 3.85, 4.08, 4.17, 2.94, 3.73),
}
# Yaw, pitch, roll and MAE on BIWI, split 70/30
TABLE_III = {
    "HopeNet": (3.29, 3.39, 3.00, 3.23),
    "FSA-Net": (2.89, 4.29, 3.60, 3.60),
    "TriNet": (2.93, 3.04, 2.44, 2.80),
    "FDN": (3.00, 3.98, 2.88, 3.29),
    "MFDNet": (2.99, 3.68, 2.99, 3.22),
    "DDD-Pose": (3.04, 2.94, 2.43, 2.80),
    "6DRepNet": (2.69, 2.92, 2.36, 2.66),
    "9D-EfficientNet": (2.62, 2.36, 2.51, 2.50),
}
# MAE on AFLW2000, on BIWI, and on BIWI 70/30
TABLE_IV = {"L2 loss": (3.90, 3.92, 2.71), "Geodesic loss": (3.85, 3.73, 2.50)}
TABLE_V = {"ResNet18": (4.37, 3.70, 2.64), "EfficientNetV2-S": (3.85, 3.73, 2.50)}
# Millions of parameters, and billions of multiply-accumulates (which the paper calls FLOPs)
TABLE_VI = {"6DRepNet": (43.752, 9.844), "9D-EfficientNet": (20.189, 2.901)}

# The backbone, representation and loss behind a published row
PAPER_MODEL = ("tf_efficientnetv2_s", "svd9", "geodesic")
MODELS = {
    "9D-EfficientNet": PAPER_MODEL,
    "Geodesic loss": PAPER_MODEL,
    "EfficientNetV2-S": PAPER_MODEL,
    "L2 loss": ("tf_efficientnetv2_s", "svd9", "l2"),
    "ResNet18": ("resnet18", "svd9", "geodesic"),
    "6DRepNet": ("repvgg_b1g2", "sixd", "geodesic"),
}
