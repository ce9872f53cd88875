format: 1
defaults:
  with: {x: [6, 1, 1, 72]}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: large_mean
    matrix: {dtype: {use: large_means}, pass: {use: rmsnorm_passes}}

  - name: spreads
    matrix: {pass: {use: rmsnorm_passes}, values: {use: spreads}}

  - name: epsilon
    op: rmsnorm
    matrix: {forward_phase: [inference, training], epsilon: [0.001, 0.5]}

  - name: long_rows
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    op: rmsnorm
    with: {forward_phase: training, x.fill: {uniform: [1, 3]}}
    matrix:
      layout: [nchw, nhwc]
      shape:
        one_axis: {x: [2, 4104, 1, 1], scale: [1, 4104, 1, 1]}
        three_axes: {x: [2, 11, 19, 21], scale: [1, 11, 19, 21]}

  - name: long_gradient_sums
    description: Along a row for dx, and over the rows for dscale and dbias.
    op: rmsnorm_backward
    with: {x.fill: {uniform: [1, 3]}, dy.fill: {uniform: [0.5, 1]}, scale.fill: {uniform: [0.5, 2]}}
    matrix:
      along:
        row: {x: [2, 1, 1, 4104]}
        odd_row: {x: [2, 1, 1, 4103]}
        rows: {x: [4104, 1, 1, 32]}
        rows_with_bias: {x: [11, 19, 21, 5], dbias: auto}

  - name: nonfinite
    description: It spoils its own row and no other.
    op: rmsnorm
    with: {forward_phase: training}
    matrix: {values: {use: nonfinite_x}}

  - name: nan_gradient
    op: rmsnorm_backward
    with: {dy.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
