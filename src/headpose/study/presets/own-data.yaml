# Fine-tune the built-in model on your own labels.
name: headpose
datasets:
  mine: {path: data/labels.csv}  # image, yaw, pitch, roll; subject, split and a box if you have them
  heads: {render: {count: 1000, seed: 1, range: full}, check_geometry: false}
protocols:  # a dataset on both sides is split by person
  mine: {train: [mine], test: [mine]}
defaults:
variants:  # what differs from the defaults
  small:
    init_from: builtin
    learn_offset: true
    enough_faces: 8000
    backbone_lr: 1e-3
    head_lr: 1e-3
    extra_data: [heads]  # so that the model keeps the poses that your labels lack
grid: {protocols: [mine], variants: [small], seeds: [0]}
