format: 1
defaults:
  with: {x: [6, 1, 1, 72]}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: large_mean
    matrix: {dtype: {use: large_means}, pass: {use: layernorm_passes}, x: [[6, 1, 1, 72], [3, 1, 1, 1031]]}

  - name: spreads
    matrix: {pass: {use: layernorm_passes}, values: {use: spreads}}

  - name: epsilon
    matrix: {pass: {use: layernorm_passes}, epsilon: [0.001, 0.5]}

  - name: long_rows
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    op: layernorm
    with: {forward_phase: training, x.fill: {uniform: [1, 3]}}
    matrix:
      layout: [nchw, nhwc]
      shape:
        one_axis: {x: [2, 4104, 1, 1], scale: [1, 4104, 1, 1]}
        three_axes: {x: [2, 11, 19, 21], scale: [1, 11, 19, 21]}

  - name: long_gradient_rows
    description: The sums inside dx.
    op: layernorm_backward
    with: {scale.fill: {uniform: [0.5, 2]}}
    matrix:
      shape:
        saved: {x: [2, 1, 1, 4104], mean: auto, inv_variance: auto}
        recomputed: {x: [2, 1, 1, 4103]}
      values: {use: same_sign_gradients}

  - name: many_rows
    description: The sums for dscale and dbias.
    op: layernorm_backward
    with: {mean: auto, inv_variance: auto}
    matrix:
      x: [[4104, 1, 1, 32], [11, 19, 21, 5]]
      values: {use: same_sign_gradients}

  - name: nonfinite
    description: It spoils its own row and no other.
    op: layernorm
    with: {forward_phase: training}
    matrix: {values: {use: nonfinite_x}}

  - name: nan_gradient
    op: layernorm_backward
    with: {mean: auto, inv_variance: auto, dy.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
