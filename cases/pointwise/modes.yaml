format: 1
defaults:
  with: {op: pointwise}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    tier: standard
    with: {in_0: [2, 16, 4, 8], layout: nhwc}
    matrix:
      mode: &every_mode_without_an_axis [
        abs, ceil, erf, exp, floor, identity, log, neg, reciprocal, rsqrt, sin, sqrt, tan,
        elu_fwd, gelu_fwd, gelu_approx_tanh_fwd, relu_fwd, sigmoid_fwd, softplus_fwd, swish_fwd, tanh_fwd,
        elu_bwd, gelu_bwd, gelu_approx_tanh_bwd, relu_bwd, sigmoid_bwd, softplus_bwd, swish_bwd, tanh_bwd,
        add, add_square, div, max_op, min_op, mul, sub,
        cmp_eq, cmp_ge, cmp_gt, cmp_le, cmp_lt, cmp_neq, logical_and, logical_not, logical_or, binary_select]

  - name: odd_size
    tier: standard
    with: {in_0: [3, 5, 7, 11], layout: nchw}
    matrix: {mode: *every_mode_without_an_axis}

  - name: gen_index
    with: {mode: gen_index, in_0: [3, 8, 5, 7]}
    matrix: {layout: [nchw, nhwc], axis: [0, 1, 2, 3]}

  - name: tails_and_ranks
    tier: standard
    matrix:
      mode: [relu_fwd, sigmoid_bwd, add]
      in_0: [[1], [7], [3, 43], [1, 16, 24], [1, 1, 1, 1023], [2, 8, 2, 3, 4], [2, 3, 2, 2, 3, 2]]

  - name: parameters
    description: Each value is far enough from the default to change the answer.
    with: {in_0: [2, 16, 4, 8], layout: nhwc}
    matrix:
      activation:
        clipped_relu: {mode: relu_fwd, relu_upper_clip: 2.5}
        clipped_relu_bwd: {mode: relu_bwd, relu_upper_clip: 2.5}
        clamp: {mode: relu_fwd, relu_lower_clip: -2, relu_upper_clip: 3}
        clamp_bwd: {mode: relu_bwd, relu_lower_clip: -2, relu_upper_clip: 3}
        lower_clip: {mode: relu_fwd, relu_lower_clip: 1.5}
        lower_clip_bwd: {mode: relu_bwd, relu_lower_clip: 1.5}
        leaky_relu: {mode: relu_fwd, relu_lower_clip_slope: 0.1}
        leaky_relu_bwd: {mode: relu_bwd, relu_lower_clip_slope: 0.1}
        slope_above_one: {mode: relu_fwd, relu_lower_clip_slope: 3}
        negative_slope_bwd: {mode: relu_bwd, relu_lower_clip_slope: -0.5}
        leaky_clamp: {mode: relu_fwd, relu_lower_clip: -1, relu_upper_clip: 4, relu_lower_clip_slope: 0.3}
        leaky_clamp_bwd: {mode: relu_bwd, relu_lower_clip: -1, relu_upper_clip: 4, relu_lower_clip_slope: 0.3}
        elu: {mode: elu_fwd, elu_alpha: 1.7}
        elu_bwd: {mode: elu_bwd, elu_alpha: 1.7}
        softplus: {mode: softplus_fwd, softplus_beta: 0.3}
        softplus_bwd: {mode: softplus_bwd, softplus_beta: 0.3}
        steep_softplus: {mode: softplus_fwd, softplus_beta: 20}
        swish: {mode: swish_fwd, swish_beta: 1.702}
        swish_bwd: {mode: swish_bwd, swish_beta: 1.702}
