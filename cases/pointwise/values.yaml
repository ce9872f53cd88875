# The lists of values have lengths that share no factor with 8 or with each other,
# so each value meets every vector lane, the tail, and every value of the other input.
format: 1
defaults:
  with: {op: pointwise, in_0: [1, 8, 3, 7], layout: nhwc}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: nonfinite_one_input
    with: {in_0.fill: &special {values: [nan, 1.5, inf, 0, -inf, -2.5, 0.25]}}
    matrix:
      mode: [
        abs, ceil, erf, exp, floor, identity, log, logical_not, neg, reciprocal, rsqrt, sin, sqrt, tan,
        elu_fwd, gelu_fwd, gelu_approx_tanh_fwd, relu_fwd, sigmoid_fwd, softplus_fwd, swish_fwd, tanh_fwd]

  - name: nonfinite_clipped
    with: {mode: relu_fwd, in_0.fill: *special}
    matrix:
      activation:
        clipped_relu: {relu_upper_clip: 1}
        clamp: {relu_lower_clip: -1, relu_upper_clip: 1}
        leaky_relu: {relu_lower_clip_slope: 0.1}

  - name: nonfinite_two_inputs
    with: {in_0.fill: *special, in_1.fill: {values: [inf, 0, nan, -inf, 1.5]}}
    matrix:
      mode: [
        add, add_square, div, max_op, min_op, mul, sub,
        cmp_eq, cmp_ge, cmp_gt, cmp_le, cmp_lt, cmp_neq, logical_and, logical_or]

  - name: nonfinite_not_selected
    description: A select written as a sum of products lets it through.
    with: {mode: binary_select, in_0.fill: *special, in_1.fill: {values: [inf, 3, nan, -inf, 1.5]}}

  - name: nonfinite_gradient
    matrix:
      mode: &gradients [elu_bwd, gelu_bwd, gelu_approx_tanh_bwd, relu_bwd, sigmoid_bwd, softplus_bwd, swish_bwd, tanh_bwd]
      values:
        in_x: {in_1.fill: *special}
        in_dy: {in_0.fill: *special, in_1.fill: {uniform: [0.5, 2]}}

  - name: saturated
    description: An exponential or a cube overflows, though the answer fits.
    matrix:
      mode: [elu_fwd, erf, gelu_fwd, gelu_approx_tanh_fwd, relu_fwd, sigmoid_fwd, softplus_fwd, swish_fwd, tanh_fwd]
      values:
        to_60000: {in_0.fill: &large {values: [10, -10, 12, -18, 21, 45, -45, 89, -89, 105, -105, 800, -800, 6e4, -6e4]}}
        to_3e38: {in_0.fill: {values: [1e5, -1e5, 1e13, -1e13, 1e20, -1e20, 1e30, 3e38, -3e38]}}
    exclude: [{dtype: fp16, values: to_3e38}]

  - name: saturated_gradient
    matrix:
      mode: *gradients
      values:
        to_60000: {in_1.fill: *large}
        to_1e12: {in_1.fill: {values: [1e5, -1e5, 1e8, -1e12, 1e12]}}
    exclude: [{dtype: fp16, values: to_1e12}]

  - name: whole_range
    matrix:
      function:
        exp: {mode: exp, in_0.fill: {uniform: [-80, 88]}}
        exp_within_fp16: {mode: exp, in_0.fill: {uniform: [-17, 11]}}
        log: {mode: log, in_0.fill: &positive {values: [7e-5, 0.003, 0.98, 1, 1.01, 700, 6e4]}}
        sqrt: {mode: sqrt, in_0.fill: *positive}
        rsqrt: {mode: rsqrt, in_0.fill: *positive}
        reciprocal: {mode: reciprocal, in_0.fill: *positive}
        sin: {mode: sin, in_0.fill: {uniform: [-1000, 1000]}}
        floor: {mode: floor, in_0.fill: &near_whole {values: [-0.5, 0.5, -1, 2.5, -0.001, 0.999, 1023.5, 5e9, -5e9]}}
        ceil: {mode: ceil, in_0.fill: *near_whole}
        square_passes_fp16: {mode: add_square, in_0.fill: {constant: -60000}, in_1.fill: {uniform: [260, 340]}}
        divisor_near_zero: {mode: div, in_0.fill: {uniform: [-0.001, 0.001]}, in_1.fill: {uniform: [1e-4, 2e-4]}}
        sum_overflows_fp16: {mode: add, in_0.fill: {uniform: [-6e4, 6e4]}, in_1.fill: {uniform: [-6e4, 6e4]}}
