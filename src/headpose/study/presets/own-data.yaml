# Train on your own labels, or fine-tune: set init_from to a model folder or an MLflow URI.
name: headpose
datasets:
  mine: {path: data/labels.csv}  # image, yaw, pitch, roll; subject, split and a box if you have them
protocols:  # a dataset on both sides is split by person
  mine: {train: [mine], test: [mine]}
defaults:
variants:  # what differs from the defaults
  small: {}
grid: {protocols: [mine], variants: [small], seeds: [0]}
