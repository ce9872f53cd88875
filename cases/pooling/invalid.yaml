format: 1
defaults:
  with: {mode: max, window: 2, stride: 2}
  matrix:
    op: [pooling, pooling_backward]

cases:
  - name: 1d
    with: {x: [2, 8, 8]}
    matrix: {dtype: [fp32, fp16, bf16], layout: [ncl, nlc]}
    unhappy: [{name: output_channels_one_short, with: {y: [2, 7, 4]}, invalid: pooling.output}]

  - name: 2d
    with: {x: [2, 8, 8, 8]}
    matrix: {dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy: [{name: output_channels_one_short, with: {y: [2, 7, 4, 4]}, invalid: pooling.output}]

  - name: 3d
    with: {x: [2, 8, 4, 4, 4]}
    matrix: {dtype: [fp32, fp16, bf16], layout: [ncdhw, ndhwc]}
    unhappy: [{name: output_channels_one_short, with: {y: [2, 7, 2, 2, 2]}, invalid: pooling.output}]

  - name: rules
    with: {x: [2, 8, 8, 8]}
    unhappy:
      - {name: no_mode, with: {mode: null}, invalid: attribute.missing}
      - {name: no_window, with: {window: null}, invalid: attribute.missing}
      - {name: no_channels, with: {x: [2, 0, 8, 8]}, invalid: tensor.empty}
      - {name: no_space, with: {x: [2, 8]}, invalid: pooling.rank}
      - {name: window_of_three_axes, with: {window: [2, 2, 2]}, invalid: pooling.axes}
      - {name: empty_window, with: {window: [2, 0]}, invalid: pooling.window}
      - {name: zero_stride, with: {stride: [0, 2]}, invalid: pooling.stride}
      - {name: zero_dilation, with: {dilation: 0}, invalid: pooling.dilation}
      - {name: negative_padding, with: {padding: -1}, invalid: pooling.padding}
      - {name: window_one_too_wide, with: {window: [2, 9], y: [2, 8, 4, 1]}, invalid: pooling.fit}
      - {name: output_one_short, with: {y: [2, 8, 4, 3]}, invalid: pooling.output}
      - {name: output_one_long, with: {y: [2, 8, 5, 4]}, invalid: pooling.output}

  - name: index
    op: pooling
    with: {x: [2, 8, 20, 20], index: auto}
    unhappy:
      - {name: of_an_average, with: {mode: avg}, invalid: pooling.index}
      - {name: too_narrow, with: {index.dtype: uint8}, invalid: pooling.index}
      - {name: one_short, with: {index: [2, 8, 10, 9]}, invalid: pooling.output}
