"""Print the table of networks in `stages/costs.py`: the processor time of a training step on one core."""

import time

import torch

from headpose.models.network import PoseNetwork
from headpose.study.settings import Settings
from headpose.training import hardware
from headpose.training.augmentation import augment
from headpose.training.batch import Batch
from headpose.training.learner import Learner

SIZES = dict.fromkeys(["tf_efficientnetv2_s", "resnet18", "mobilenetv4_conv_small", "repvgg_b1g2"], 96)
SIZES |= {"efficientnet_b0": 96, "mobilenetv3_small_100": 96, "vit_small_patch14_dinov2": 112, "lwposr": 64}
FEW, MANY = 4, 20


def step_seconds(settings: Settings, faces: int) -> float:
    learner = Learner(PoseNetwork(settings), settings, hardware.set_up("cpu", compile=False))
    side = settings.training_crop.size
    batch = Batch(
        torch.randint(256, (faces, side, side, 3), dtype=torch.uint8), torch.eye(3).repeat(faces, 1, 1)
    )
    seconds = []
    for _ in range(3):
        start = time.process_time()
        learner.step(augment(batch, settings), 1)
        seconds.append(time.process_time() - start)
    return min(seconds)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for backbone, size in SIZES.items():
        adam = Settings(backbone=backbone, weights="random", image_size=size)
        few, many = step_seconds(adam, FEW), step_seconds(adam, MANY)
        muon = step_seconds(adam.model_copy(update={"optimizer": "muon"}), FEW)
        face = (many - few) / (MANY - FEW)
        steps = (max(seconds - FEW * face, 0) for seconds in (few, muon))
        figures = ", ".join(f"{each:.2g}" for each in (*steps, face * (224 / size) ** 2))
        print(f'"{backbone}": Network({figures}),', flush=True)
