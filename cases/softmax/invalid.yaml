format: 1
defaults:
  with: {x: [4, 16, 2, 4], axis: 1}
  matrix:
    op: [softmax, softmax_backward]

cases:
  - name: every_type
    matrix: {dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy: [{name: y_one_short, with: {y: [4, 15, 2, 4]}, invalid: softmax.shape}]

  - name: rules
    unhappy:
      - {name: no_classes, with: {x: [4, 0, 2, 4]}, invalid: tensor.empty}
      - {name: y_of_another_batch, with: {y: [2, 16, 2, 4]}, invalid: softmax.shape}
      - {name: axis_past_the_rank, with: {axis: 4}, invalid: softmax.axis}
      - {name: axis_before_the_first, with: {axis: -5}, invalid: softmax.axis}
