format: 1
defaults:
  matrix:
    op: [conv_fprop, conv_dgrad, conv_wgrad]

cases:
  - name: 1d
    with: {x: [2, 16, 8], w: [16, 16, 3], padding: 1}
    matrix: {dtype: [fp32, fp16, bf16], layout: [ncl, nlc]}
    unhappy: [{name: output_one_short, with: {y: [2, 16, 7]}, invalid: conv.output}]

  - name: 2d
    with: {x: [2, 16, 8, 8], w: [16, 16, 3, 3], padding: 1}
    matrix: {dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy:
      - {name: output_one_short, with: {y: [2, 16, 8, 7]}, invalid: conv.output}
      - {name: channels_one_short, with: {w: [16, 15, 3, 3]}, invalid: conv.groups}
      - {name: empty_batch, with: {x: [0, 16, 8, 8]}, invalid: tensor.empty}

  - name: 3d
    with: {x: [2, 16, 4, 4, 4], w: [16, 16, 3, 3, 3], padding: 1}
    matrix: {dtype: [fp32, fp16, bf16], layout: [ncdhw, ndhwc]}
    unhappy: [{name: output_one_short, with: {y: [2, 16, 3, 4, 4]}, invalid: conv.output}]

  - name: rules
    with: {x: [2, 16, 8, 8], w: [16, 16, 3, 3], padding: 1}
    unhappy:
      - {name: no_filter, with: {w: null}, invalid: port.missing}
      - {name: negative_batch, with: {x: [-2, 16, 8, 8]}, invalid: tensor.negative_size}
      - {name: empty_filter, with: {w: [16, 16, 0, 3]}, invalid: tensor.empty}
      - {name: negative_tensor_stride, with: {x.strides: [1024, 64, -8, 1]}, invalid: tensor.strides}
      - {name: filter_of_lower_rank, with: {w: [16, 16, 3]}, invalid: conv.rank}
      - {name: three_strides, with: {stride: [1, 1, 1]}, invalid: conv.axes}
      - {name: zero_stride, with: {stride: [1, 0]}, invalid: conv.stride}
      - {name: negative_stride, with: {stride: -1}, invalid: conv.stride}
      - {name: zero_dilation, with: {dilation: [0, 1]}, invalid: conv.dilation}
      - {name: negative_padding, with: {padding: -1}, invalid: conv.padding}
      - {name: groups_do_not_divide_filters, with: {w: [18, 4, 3, 3]}, invalid: conv.groups}
      - {name: filter_does_not_fit, with: {w: [16, 16, 3, 11]}, invalid: conv.window}
      - {name: dilated_filter_does_not_fit, with: {dilation: 5}, invalid: conv.window}
      - {name: output_of_another_batch, with: {y: [1, 16, 8, 8]}, invalid: conv.output}
      - {name: output_channels_one_short, with: {y: [2, 15, 8, 8]}, invalid: conv.output}
      - {name: output_one_long, with: {y: [2, 16, 9, 8]}, invalid: conv.output}
