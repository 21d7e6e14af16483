# Every ablation of the 9D + SVD paper and of LwPosr, with their recipes.
name: headpose
datasets:
  300w_lp: {path: data/300W_LP}
  aflw2000: {path: data/AFLW2000}
  biwi: {path: data/BIWI}
protocols:  # a dataset on both sides is split by person
  p1: {train: [300w_lp], test: [aflw2000, biwi]}
  p2: {train: [biwi], test: [biwi]}
defaults:
variants:  # what differs from the defaults
  paper: {}
  l2: {loss: l2}
  resnet18: {backbone: resnet18.a1_in1k}
  sixd: {representation: sixd}
  quaternion: {representation: quaternion}
  euler: {representation: euler}
  vectors: {representation: vectors, loss: l2, baseline: l2}
  lwposr:
    backbone: lwposr
    weights: random
    representation: euler
    loss: mae
    image_size: 64
    backbone_lr: 1e-3
    head_lr: 1e-3
  lwposr_ortho:
    backbone: lwposr
    weights: random
    representation: vectors
    loss: mae_ortho
    image_size: 64
    backbone_lr: 1e-3
    head_lr: 1e-3
    baseline: lwposr
  sixdrepnet:  # add it to the grid once you have its backbone's ImageNet weights
    backbone: repvgg_b1g2
    weights: data/RepVGG-B1g2-train.safetensors
    representation: sixd
grid:
  protocols: [p1, p2]
  variants: [paper, l2, resnet18, sixd, quaternion, euler, vectors, lwposr, lwposr_ortho]
  seeds: [0]  # several seeds: [0, 1, 2]
