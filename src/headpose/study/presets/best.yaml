# Our own recipes, on the papers' datasets and protocols, with rendered heads mixed in.
name: headpose
datasets:
  300w_lp: {path: data/300W_LP}
  aflw2000: {path: data/AFLW2000}
  biwi: {path: data/BIWI}
  heads: {render: {count: 32000, seed: 0}}
protocols:  # a dataset on both sides is split by person
  p1: {train: [300w_lp], test: [aflw2000, biwi]}
  p2: {train: [biwi], test: [biwi]}
defaults:
  extra_data: [heads]
variants:  # what differs from the defaults
  small: {auto_faces: 400000}  # for speed on a CPU
  best:  # for accuracy
    backbone: vit_small_patch14_dinov2.lvd142m
    image_size: 98
    auto_faces: 50000
    batch_size: 32
    optimizer: adam
    backbone_lr: 4e-5
    head_lr: 5e-4
    mirror_average: true
grid: {protocols: [p1, p2], variants: [small, best], seeds: [0]}
