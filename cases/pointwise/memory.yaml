# Packed, [2, 8, 5, 6] has the strides [240, 30, 6, 1] in NCHW and [240, 1, 48, 8] in NHWC.
format: 1
defaults:
  with: {op: pointwise, in_0: [2, 8, 5, 6]}
  matrix:
    dtype: [fp32, fp16, bf16]
    mode: [relu_fwd, tanh_bwd]

cases:
  - name: views
    matrix:
      view:
        padded_batch: {layout: nchw, in_0.strides: [256, 30, 6, 1], out_0.strides: [272, 30, 6, 1]}
        input_channel_slice: {layout: nhwc, in_0.strides: [480, 1, 96, 16], in_0.offset: 8}
        output_channel_slice: {layout: nhwc, out_0.strides: [480, 1, 96, 16], out_0.offset: 8}
        padded_rows: {layout: nchw, in_0.strides: [320, 40, 8, 1], out_0.strides: [280, 35, 7, 1]}
        no_unit_stride: {layout: nchw, in_0.strides: [480, 60, 12, 2], out_0.strides: [720, 90, 18, 3]}
        unaligned: {layout: nhwc, in_0.offset: 1, out_0.offset: 3}
        nchw_to_nhwc: {layout: nchw, out_0.layout: nhwc}
        nhwc_to_nchw: {layout: nhwc, out_0.layout: nchw}

  - name: second_input_views
    matrix:
      mode: [tanh_bwd, sub]
      view:
        alone_nhwc: {layout: nchw, in_1.layout: nhwc}
        padded_batch: {layout: nhwc, in_1.strides: [256, 1, 48, 8]}
        unaligned: {layout: nchw, in_1.offset: 1}

  - name: same_gaps
    description: A library may insist that the strides agree, and then take the tensors for packed.
    tier: standard
    matrix:
      mode: [tanh_bwd, sub]
      view:
        padded_batch: {layout: nhwc, in_0.strides: &batch [256, 1, 48, 8], in_1.strides: *batch, out_0.strides: *batch}
        channel_slice: {layout: nhwc, in_0.strides: &slice [480, 1, 96, 16], in_1.strides: *slice, out_0.strides: *slice}

  - name: unit_axes
    description: The stride of a size-1 axis means nothing. Each of these suggests the wrong layout.
    matrix:
      view:
        one_sample: {layout: nchw, in_0: [1, 8, 5, 6], in_0.strides: [1, 30, 6, 1]}
        one_channel: {layout: nchw, in_0: [2, 1, 5, 6], in_0.strides: [30, 1, 6, 1]}
        one_column: {layout: nhwc, in_0: [2, 8, 5, 1], in_0.strides: [40, 1, 8, 1]}

  - name: one_tensor_twice
    with: {in_1: in_0}
    matrix: {mode: [mul, add_square]}
