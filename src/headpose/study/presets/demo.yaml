# The demo: rendered heads, so there is no dataset to download. Minutes on two cores.
name: headpose
datasets:
  heads: {render: {count: 6000, seed: 0}}
protocols:
  demo: {train: [heads], test: [heads]}
defaults:
variants:
  paper:  # the paper's network, representation and loss, cut down to fit a laptop
    backbone: tf_efficientnetv2_s.in21k_ft_in1k
    image_size: 48
    epochs: 1
    batch_size: 32
    optimizer: adam
    backbone_lr: 1e-3
  small: {epochs: 12}
grid: {protocols: [demo], variants: [paper, small], seeds: [0]}
