# Frameworks have a loop of its own for each function, type and kind of operand.
format: 1
defaults:
  tier: standard
  with: {op: pointwise}

sets:
  one_input: [abs, ceil, cos, erf, exp, floor, log, neg, reciprocal, rsqrt, sin, sqrt, tan, elu_fwd, gelu_fwd,
              gelu_approx_tanh_fwd, relu_fwd, sigmoid_fwd, softplus_fwd, swish_fwd, tanh_fwd]
  two_inputs: [add, sub, mul, div, pow, max_op, min_op, cmp_eq, cmp_lt, elu_bwd, gelu_bwd, relu_bwd, sigmoid_bwd,
               softplus_bwd, swish_bwd, tanh_bwd, binary_select]

cases:
  - name: one_input
    matrix:
      mode: {use: one_input}
      operand:
        long: {in_0: [65543]}
        transposed: {in_0: [32, 48], in_0.layout: [1, 0]}
        sliced_in_place: {in_0: [32, 24], in_0.strides: [96, 2], in_0.offset: 97, out_0.into: in_0}

  - name: two_inputs
    matrix:
      mode: {use: two_inputs}
      operands:
        one_transposed: {in_0: [32, 48], in_1.layout: [1, 0]}
        one_expanded: {in_0: [32, 48], in_0.strides: [0, 0]}
        column_in_fp16: {dtype: fp16, in_0: [256, 257], in_1: [256, 1]}

  - name: broadcasts
    matrix:
      dtype: [fp32, fp16]
      mode: [add, mul]
      shapes:
        channels: {in_0: [2, 32, 32, 32], in_1: [1, 32, 1, 1]}
        channels_last: {in_0: [2, 32, 32, 32], in_1: [2, 32, 1, 1], in_0.layout: nhwc, out_0.layout: nhwc}
        outer: {in_0: [257, 1], in_1: [1, 256]}
        middle_axis: {in_0: [32, 33, 64], in_1: [32, 1, 64]}
        rank_7: {in_0: [2, 1, 3, 1, 4, 1, 5], in_1: [1, 3, 1, 4, 1, 2, 5]}
        onto_a_transposed_operand: {in_0: [32, 48], in_0.layout: [1, 0], in_1: [48], out_0.into: in_0}

  - name: copies
    with: {mode: identity}
    matrix:
      types: {fp32: {}, to_fp16: {out_0.dtype: fp16}, from_bf16: {dtype: bf16, out_0.dtype: fp32}}
      view:
        transposed: {in_0: [257, 256], in_0.layout: [1, 0]}
        rank_6_permuted: {in_0: [2, 3, 4, 5, 6, 7], in_0.layout: [5, 0, 3, 1, 4, 2]}
        into_a_slice: {in_0: [32, 24], out_0.strides: [96, 2], out_0.offset: 97}
        expanded: {in_0: [32, 48], in_0.strides: [1, 0]}

  - name: special_operands
    with: {in_0: [7, 37]}
    matrix:
      dtype: [fp32, fp16]
      function:
        negative_base: {mode: pow, in_0.fill: {values: [-2, -0.5, -1, -3.5, 0]}, in_1.fill: {values: [2, 3, 0, 1]}}
        root_of_negative: {mode: pow, in_0.fill: {values: [-2, 4, 0.25]}, in_1: [1], in_1.fill: {constant: 0.5}}
        square: {mode: pow, in_0.fill: {uniform: [-9, 9]}, in_1: [1], in_1.fill: {constant: 2}}
        inverse_power: {mode: pow, in_0.fill: {values: [-2, 4, 0.25]}, in_1: [1], in_1.fill: {constant: -1}}
        nonfinite_power: {mode: pow, in_0.fill: {values: [nan, 1, inf, 0.5, 2]}, in_1.fill: {values: [0, inf, -inf, 2]}}
        scalar_divisor: {mode: div, in_1: [1], in_1.fill: {constant: 3}}
        large_quotient_terms: {mode: div, in_0.fill: &large {uniform: [3e4, 6e4]}, in_1.fill: *large}
        nan_scalar: {mode: max_op, in_1: [1], in_1.fill: {constant: nan}}
        infinite_fill: {mode: binary_select, in_1: [1], in_1.fill: {constant: -inf}, in_2.dtype: bool}
