# Our own recipe: the defaults of every study but the papers'.
backbone: mobilenetv4_conv_small.e2400_r224_in1k
image_size: 112
crop_scale: 1.5
crop_lift: 0.1
epochs: auto
backbone_lr: 2e-3
head_lr: 2e-3
weight_decay: 0.05
schedule: one_cycle
clip: 1.0
turn: 25
shift: 0.06
zoom: 0.15
color: 0.8
blur: 0.3
erase: 0.4
