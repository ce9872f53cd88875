format: 1
defaults:
  with: {op: pointwise, in_0: [2, 16, 4, 8], layout: nhwc}

cases:
  - name: every_type
    matrix: {mode: [relu_fwd, add], dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy: [{name: output_one_short, with: {out_0: [2, 16, 3, 8]}, invalid: pointwise.broadcast}]

  - name: one_input
    with: {mode: relu_fwd}
    unhappy:
      - {name: no_mode, with: {mode: null}, invalid: attribute.missing}
      - {name: negative_size, with: {in_0: [2, 16, -4, 8]}, invalid: tensor.negative_size}
      - {name: empty, with: {in_0: [0, 16, 4, 8]}, invalid: tensor.empty}
      - {name: output_stride_zero, with: {out_0.strides: [0, 1, 128, 16]}, invalid: tensor.strides}
      - {name: second_input, with: {in_1: [2, 16, 4, 8]}, invalid: pointwise.arity}

  - name: two_inputs
    with: {in_1: [2, 16, 4, 8], out_0: [2, 16, 4, 8]}
    matrix: {mode: [add, relu_bwd]}
    unhappy:
      - {name: one_missing, with: {in_1: null}, invalid: pointwise.arity}
      - {name: third_input, with: {in_2: [2, 16, 4, 8]}, invalid: pointwise.arity}
      - {name: second_one_short, with: {in_1: [2, 15, 4, 8]}, invalid: pointwise.broadcast}
      - {name: second_divides_the_first, with: {in_1: [2, 8, 4, 8]}, invalid: pointwise.broadcast}
      - {name: output_smaller_than_inputs, with: {out_0: [1, 16, 4, 8]}, invalid: pointwise.broadcast}

  - name: three_inputs
    with: {mode: binary_select}
    unhappy: [{name: one_missing, with: {in_2: null}, invalid: pointwise.arity}]

  - name: gen_index
    with: {mode: gen_index, axis: 2}
    unhappy:
      - {name: no_axis, with: {axis: null}, invalid: pointwise.axis}
      - {name: axis_past_the_rank, with: {axis: 4}, invalid: pointwise.axis}
