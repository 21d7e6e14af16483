# `headpose init` and `headpose upgrade` write this. params.yaml fills it in, but for a sweep's arms.
stages:
  plan:
    desc: Check params.yaml, and hash the data, the settings and the code.
    cmd: headpose stage plan
    always_changed: true
    meta:
      format: 3
    params:
    - params.yaml: null
    outs:
    - work/plan:
        cache: false
  prepare:
    foreach: ${datasets}
    do:
      desc: Read the labels as rotation matrices, and find the faces.
      cmd: headpose stage prepare ${key}
      deps:
      - work/plan/prepare/${key}.json
      outs:
      - work/prepared/${key}
  validate:
    foreach: ${datasets}
    do:
      desc: Check the labels with Great Expectations.
      cmd: headpose stage validate ${key}
      deps:
      - work/plan/validate/${key}.json
      - work/prepared/${key}
      outs:
      - work/validated/${key}.json
  split:
    foreach: ${grid.protocols}
    do:
      desc: Divide the people between training, validation and test.
      cmd: headpose stage split ${item}
      deps:
      - work/plan/split/${item}.json
      - work/validated
      outs:
      - work/splits/${item}
  train:
    matrix:
      protocol: ${grid.protocols}
      variant: ${grid.variants}
      seed: ${grid.seeds}
    desc: Train one job, and keep its best epoch on the validation faces.
    cmd: headpose stage train ${key}
    deps:
    - work/plan/train/${key}.json
    - work/splits/${item.protocol}/train.json
    - work/splits/${item.protocol}/extra/${item.variant}.json
    outs:
    - runs/${key}/weights
    plots:
    - runs/${key}/history.csv:
        x: epoch
        y: val_geodesic
        y_label: validation geodesic error (°)
        title: ${key}
  export:
    matrix:
      protocol: ${grid.protocols}
      variant: ${grid.variants}
      seed: ${grid.seeds}
    desc: Package the weights as a model folder, with ONNX graphs and a card.
    cmd: headpose stage export ${key}
    deps:
    - work/plan/export/${key}.json
    - runs/${key}/weights
    - work/splits/${item.protocol}/train.json
    - work/splits/${item.protocol}/extra/${item.variant}.json
    outs:
    - runs/${key}/model
  evaluate:
    matrix:
      protocol: ${grid.protocols}
      variant: ${grid.variants}
      seed: ${grid.seeds}
    desc: Score the model on each test set.
    cmd: headpose stage evaluate ${key}
    deps:
    - work/plan/evaluate/${key}.json
    - runs/${key}/model
    - work/splits/${item.protocol}/test.json
    - work/splits/${item.protocol}/train.json
    outs:
    - runs/${key}/evaluation
  report:
    desc: Gather the grid into tables and plots.
    cmd: headpose stage report
    deps:
    - work/plan/report.json
    - work/validated
    - runs
    outs:
    - reports/results.csv:
        cache: false
    - reports/index.html:
        cache: false
    - reports/tables.md:
        cache: false
    - reports/tables.tex:
        cache: false
    - reports/latex:
        cache: false
    metrics:
    - reports/metrics.json:
        cache: false
  publish:
    desc: Bring MLflow in line with the files, and promote the champion.
    cmd: headpose stage publish
    always_changed: true
    deps:
    - reports/results.csv
