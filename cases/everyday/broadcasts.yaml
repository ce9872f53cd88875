# Every way to broadcast at ranks 2 and 3, on sizes that do and do not fill vectors.
format: 1
defaults:
  tier: standard
  with: {op: pointwise}
  matrix:
    function:
      add: {mode: add}
      mul: {mode: mul}
      div_fp16: {mode: div, dtype: fp16}

cases:
  - name: whole
    with: {in_0: [8, 32, 64]}
    matrix:
      in_1: [[1, 1, 1], [8, 1, 1], [1, 32, 1], [1, 1, 64], [8, 32, 1], [8, 1, 64], [1, 32, 64]]

  - name: odd
    with: {in_0: [129, 67, 3]}
    matrix:
      in_1: [[1, 1, 1], [129, 1, 1], [1, 67, 1], [1, 1, 3], [129, 67, 1], [129, 1, 3], [1, 67, 3]]

  - name: matrix
    with: {in_0: [131, 259]}
    matrix:
      in_1: [[1, 1], [131, 1], [1, 259]]
