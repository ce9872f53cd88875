format: 1
defaults:
  with: {op: pointwise}
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: second_input
    tier: standard
    with: {in_0: [3, 8, 5, 6]}
    matrix:
      mode: [add, div]
      shape:
        channels: {in_1: [1, 8, 1, 1]}
        samples_and_channels: {in_1: [3, 8, 1, 1]}
        plane: {in_1: [1, 1, 5, 6]}
        alternate_axes: {in_1: [3, 1, 5, 1]}
        one_element: {in_1: [1, 1, 1, 1]}
        rank_1: {in_1: [6]}
        rank_3: {in_1: [8, 5, 6]}

  - name: first_input
    description: These modes do not commute, so a library cannot swap the inputs.
    with: {in_0: [1, 8, 1, 6], in_1: [3, 8, 5, 6]}
    matrix: {mode: [sub, cmp_lt, add_square, tanh_bwd]}

  - name: both_inputs
    with: {in_0: [3, 1, 5, 1], in_1: [1, 8, 1, 6]}
    matrix: {mode: [mul, max_op, min_op]}

  - name: three_inputs
    with: {mode: binary_select}
    matrix:
      shape:
        mask: {in_0: [3, 8, 5, 6], in_1: [3, 8, 5, 6], in_2: [1, 1, 5, 6]}
        masked_fill: {in_0: [3, 8, 5, 6], in_1: [1, 1, 1, 1], in_2: [3, 8, 5, 6]}
        all_differ: {in_0: [3, 1, 5, 6], in_1: [8, 1, 6], in_2: [3, 8, 1, 1]}
