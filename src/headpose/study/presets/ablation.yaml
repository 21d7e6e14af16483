# Does 9D + SVD beat the other representations? On rendered heads, so there is nothing to download.
name: headpose
datasets:  # `init --data NAME=PATH` adds a test set to both protocols
  front: {render: {count: 12000, seed: 0}}
  full: {render: {count: 12000, seed: 0, range: full}}
protocols:
  front: {train: [front], test: [front]}
  full: {train: [full], test: [full]}
defaults:  # `small`, shrunk, and with no output but the rotation
  self_framing: false
  image_size: 64
  epochs: 6
variants:  # with the same budget, and the rate that a shorter sweep chose for each on validation
  svd9: {backbone_lr: 1e-3, head_lr: 1e-3}
  sixd: {representation: sixd, backbone_lr: 1e-3, head_lr: 1e-3}
  quaternion: {representation: quaternion, backbone_lr: 1e-3, head_lr: 1e-3}
  euler: {representation: euler, backbone_lr: 2e-3, head_lr: 2e-3}
  l2: {loss: l2, backbone_lr: 1e-3, head_lr: 1e-3}
grid:
  protocols: [front, full]
  variants: [svd9, sixd, quaternion, euler, l2]
  seeds: [0, 1, 2]
