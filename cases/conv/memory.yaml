format: 1
defaults:
  matrix:
    op: [conv_fprop, conv_dgrad, conv_wgrad]
    dtype: [fp32, fp16, bf16]

cases:
  - name: views
    with: {x: [2, 8, 5, 6], w: [8, 8, 3, 3], padding: 1}
    matrix: {view: {use: views}}

  - name: filter_views
    with: {x: [2, 8, 5, 6], w: [8, 8, 3, 3], padding: 1}
    matrix:
      view:
        filter_alone_nhwc: {layout: nchw, w.layout: nhwc}
        filter_alone_nchw: {layout: nhwc, w.layout: nchw}
        padded_filters: {layout: nhwc, w.strides: [80, 1, 24, 8]}
        unaligned_filter: {layout: nchw, w.offset: 1}

  - name: unit_axes
    description: The stride of a size-1 axis means nothing. Each of these suggests the wrong layout.
    matrix:
      view:
        one_sample: {layout: nchw, x: [1, 8, 5, 6], x.strides: [1, 30, 6, 1], w: [8, 8, 3, 3]}
        one_channel: {layout: nchw, x: [2, 1, 5, 6], x.strides: [30, 1, 6, 1], w: [8, 1, 3, 3]}
        one_column: {layout: nhwc, x: [2, 8, 5, 1], x.strides: [40, 1, 8, 1], w: [8, 8, 3, 1]}
        one_tap: {layout: nchw, x: [2, 8, 5, 6], w: [8, 8, 1, 1], w.strides: [8, 1, 8, 8]}
