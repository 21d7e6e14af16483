# The demo: rendered heads, so there is no dataset to download. Minutes on two cores.
name: headpose
datasets:
  heads: {render: {count: 7000, seed: 0, range: full}}
protocols:
  demo: {train: [heads], test: [heads]}
defaults:
variants:
  paper:  # the paper's network, representation and loss, cut down to fit a laptop
    backbone: tf_efficientnetv2_s.in21k_ft_in1k
    self_framing: false
    image_size: 48
    epochs: 1
    optimizer: adam
    backbone_lr: 1e-3
  small: {image_size: 80, epochs: 12, turn: 15, color: 0.5, blur: 0.05, erase: 0.15}  # for a short run
grid: {protocols: [demo], variants: [paper, small], seeds: [0]}
