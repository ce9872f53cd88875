format: 1
defaults:
  with: {op: reduction, mode: add, in: [4, 16, 4, 8], out: [4, 16, 1, 1]}

cases:
  - name: every_type
    matrix: {dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy:
      - {name: output_one_short, with: {out: [4, 15, 1, 1]}, invalid: reduction.shape}
      - {name: empty_sum, with: {in: [4, 16, 0, 8]}, invalid: tensor.empty}

  - name: rules
    unhappy:
      - {name: no_mode, with: {mode: null}, invalid: attribute.missing}
      - {name: output_of_lower_rank, with: {out: [4, 16, 1]}, invalid: reduction.shape}
      - {name: half_an_axis, with: {out: [4, 16, 2, 1]}, invalid: reduction.shape}
      - {name: output_larger, with: {out: [8, 16, 1, 1]}, invalid: reduction.shape}
      - {name: nothing_reduced, with: {out: [4, 16, 4, 8]}, invalid: reduction.reduces}
