format: 1
defaults:
  with: {x: [2, 8, 5, 6], axis: 1}
  matrix:
    op: [softmax, softmax_backward]
    dtype: [fp32, fp16, bf16]

cases:
  - name: views
    matrix: {view: {use: views}}

  - name: row_views
    with: {axis: 3}
    matrix: {view: {use: row_views}}

  - name: dy_views
    op: softmax_backward
    matrix:
      log: [false, true]
      view:
        alone_nhwc: {layout: nchw, dy.layout: nhwc}
        padded_batch: {layout: nhwc, dy.strides: [256, 1, 48, 8]}
        unaligned: {layout: nchw, dy.offset: 1}

  - name: same_gaps
    tier: standard
    op: softmax_backward
    matrix:
      view:
        padded_batch: {layout: nchw, y.strides: &batch [256, 30, 6, 1], dy.strides: *batch, dx.strides: *batch}
        channel_slice: {layout: nhwc, y.strides: &slice [480, 1, 96, 16], dy.strides: *slice, dx.strides: *slice}

  - name: unit_axes
    matrix: {view: {use: unit_axes}}
