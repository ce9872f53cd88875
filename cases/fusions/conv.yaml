format: 1
sets:
  shapes:
    3x3: {conv.x: [2, 32, 8, 8], conv.w: [16, 32, 3, 3], conv.padding: 1}
    1x1_stride_2: {conv.x: [2, 16, 7, 7], conv.w: [16, 16, 1, 1], conv.stride: 2}
    odd: {conv.x: [3, 5, 7, 9], conv.w: [16, 5, 3, 2], conv.stride: [1, 2], conv.padding: [1, 0]}
    depthwise: {conv.x: [2, 16, 6, 6], conv.w: [16, 1, 3, 3], conv.padding: 1}

defaults:
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: relu
    graph:
      conv: {op: conv_fprop, x: [2, 32, 8, 8], w: [16, 32, 3, 3], padding: 1}
      act: {op: pointwise, mode: relu_fwd, in_0: conv.y}

  - name: bias_relu
    graph: &bias_activation
      conv: {op: conv_fprop}
      bias: {op: pointwise, mode: add, in_0: conv.y}
      act: {op: pointwise, in_0: bias.out_0}
    with: {bias.in_1: [1, 16, 1, 1], act.mode: relu_fwd}
    matrix: {shape: {use: shapes}}

  - name: bias_activation
    graph: *bias_activation
    with: {conv.x: [2, 16, 6, 6], conv.w: [24, 16, 3, 3], bias.in_1: [1, 24, 1, 1]}
    matrix:
      activation:
        relu6: {act.mode: relu_fwd, act.relu_upper_clip: 6}
        leaky_relu: {act.mode: relu_fwd, act.relu_lower_clip_slope: 0.1}
        identity: {act.mode: identity}
        swish: {act.mode: swish_fwd}

  - name: bias_in_the_input_type
    description: The form that hipDNN's MIOpen provider fuses.
    graph: *bias_activation
    with:
      conv.x: [2, 16, 6, 6]
      conv.w: [17, 16, 3, 3]
      bias.in_1: [1, 17, 1, 1]
      bias.compute_dtype: io
      intermediate_dtype: io
      act.mode: relu_fwd

  - name: bias_relu_3d
    graph: *bias_activation
    with: {conv.x: [1, 16, 4, 5, 6], conv.w: [16, 16, 3, 3, 3], bias.in_1: [1, 16, 1, 1, 1], act.mode: relu_fwd}
    matrix: {layout: [ncdhw, ndhwc]}

  - name: bias_residual_relu
    graph: &residual
      conv: {op: conv_fprop}
      bias: {op: pointwise, mode: add, in_0: conv.y, in_1: [1, 16, 1, 1]}
      residual: {op: pointwise, mode: add, in_0: bias.out_0}
      act: {op: pointwise, mode: relu_fwd, in_0: residual.out_0}
    matrix: {shape: {use: shapes}}

  - name: residual_views
    graph: *residual
    with: {conv.x: [2, 16, 5, 6], conv.w: [16, 16, 3, 3], conv.padding: 1, layout: nhwc}
    matrix:
      view:
        is_the_input: {residual.in_1: conv.x}
        alone_nchw: {residual.in_1.layout: nchw}
        output_channel_slice: {act.out_0.strides: [960, 1, 192, 32], act.out_0.offset: 16}

  - name: intermediate_kept
    description: Training keeps the convolution's output as well.
    graph:
      conv: {op: conv_fprop, x: [2, 16, 6, 6], w: [16, 16, 3, 3], y.virtual: false}
      act: {op: pointwise, mode: relu_fwd, in_0: conv.y}

  - name: dgrad_relu_gradient
    graph:
      conv: {op: conv_dgrad, x: [2, 16, 8, 8], w: [32, 16, 3, 3], padding: 1}
      act: {op: pointwise, mode: relu_bwd, in_0: conv.dx}

  - name: invalid
    graph: *bias_activation
    with: {conv.x: [2, 16, 8, 8], conv.w: [16, 16, 3, 3], bias.in_1: [1, 16, 1, 1], act.mode: relu_fwd}
    unhappy: [{name: bias_one_short, with: {bias.in_1: [1, 15, 1, 1]}, invalid: pointwise.broadcast}]
