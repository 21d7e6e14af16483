# The demo: rendered heads, so there is no dataset to download. Minutes on two cores.
format: 1
name: headpose
datasets:
  heads: {render: {count: 7000, seed: 0, range: full}}
protocols:
  demo: {train: [heads], test: [heads]}
defaults:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k # a timm name, lwposr, repvgg_b1g2 or file.py:name
  weights: pretrained           # pretrained, random, or a .safetensors file for the backbone
  init_from: null               # fine-tune this model folder or MLflow URI instead
  learn_offset: false           # first learn the labels' constant offset from init_from's answers
  teacher: null                 # a model folder or URI whose answers count as much as the labels
  representation: svd9          # svd9, sixd, quaternion, euler, vectors or file.py:name
  loss: geodesic                # geodesic, l2, mae, mae_ortho or file.py:name
  self_framing: true            # also learn landmarks, the next box, and whether a head is there
  image_size: 96                # the side of the network's input, in pixels
  crop_scale: 1.3               # the side of the crop, in face sizes
  crop_lift: 0.05               # how far the crop is moved up, in face sizes
  epochs: auto                  # a number, or auto: as many as show auto_faces, from 6 to 100
  auto_faces: 120000            # how many faces `epochs: auto` shows the network
  enough_faces: null            # with fewer to train on, auto_faces and the rates shrink by the root of the share
  batch_size: 64                # faces in each step
  optimizer: muon               # adam, or muon for the convolutions that suit it
  backbone_lr: 2e-3             # learning rate of the backbone
  head_lr: 2e-3                 # learning rate of the last layer
  weight_decay: 0.05            # 0 gives Adam, more gives AdamW
  schedule: one_cycle           # step, or one_cycle: a warm-up, then a decline
  step_epochs: 10               # the step schedule lowers the rates this often
  step_factor: 0.5              # and multiplies them by this
  clip: 1.0                     # the largest gradient norm; 0 does not clip
  mirror: true                  # mirror half of the faces
  turn: 25                      # turn faces in the image plane by up to this many degrees
  shift: 0.07                   # move the crop by up to this share of its side
  zoom: 0.175                   # resize the crop by up to this share
  color: 0.8                    # strength of brightness, contrast and colour changes, 0 to 1
  blur: 0.15                    # share of faces that are blurred
  erase: 0.4                    # share of faces with a patch covered
  extra_data: []                # datasets to train on beside the protocol's
  extra_ratio: 2                # the most extra faces in an epoch for each of the protocol's; null is all
  mirror_average: false         # also predict the mirrored face, and average: twice the time
  baseline: null                # the variant to compare with; null is the grid's first
  device: auto                  # auto (cuda, then mps, then cpu) or one
  compile: true                 # compile the network on a GPU, where a C compiler is installed
  checkpoint_minutes: 5.0       # time between checkpoints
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
