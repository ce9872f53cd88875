# Tensors that are not packed, not aligned, or not laid out alike. x and y are both [2, 8, 5, 6]: packed, their strides
# would be [240, 30, 6, 1] in NCHW and [240, 1, 48, 8] in NHWC. A backward op reads `y` as dy.
format: 1
sets:
  views:
    padded_batch_nchw: {layout: nchw, x.strides: [256, 30, 6, 1], y.strides: [272, 30, 6, 1]}
    padded_batch_nhwc: {layout: nhwc, x.strides: [256, 1, 48, 8], y.strides: [272, 1, 48, 8]}
    x_channel_slice: {layout: nhwc, x.strides: [480, 1, 96, 16], x.offset: 8}
    y_channel_slice: {layout: nhwc, y.strides: [480, 1, 96, 16], y.offset: 8}
    padded_rows: {layout: nchw, x.strides: [320, 40, 8, 1], y.strides: [280, 35, 7, 1]}
    no_unit_stride: {layout: nchw, x.strides: [480, 60, 12, 2], y.strides: [720, 90, 18, 3]}
    unaligned_nchw: {layout: nchw, x.offset: 1, y.offset: 3}
    unaligned_nhwc: {layout: nhwc, x.offset: 3, y.offset: 1}
    nchw_to_nhwc: {layout: nchw, y.layout: nhwc}
    nhwc_to_nchw: {layout: nhwc, y.layout: nchw}
    batch_innermost: {layout: nchw, x.layout: chwn, y.layout: chwn, tier: standard}

  # For backward ops that have both x and dx.
  dx_views:
    dx_padded_batch: {layout: nchw, dx.strides: [256, 30, 6, 1]}
    dx_channel_slice: {layout: nhwc, dx.strides: [480, 1, 96, 16], dx.offset: 8}
    dx_unaligned: {layout: nchw, dx.offset: 1}
    dx_alone_nhwc: {layout: nchw, dx.layout: nhwc}
    dx_alone_nchw: {layout: nhwc, dx.layout: nchw}

  # A library may insist that the strides agree, and then take the tensors for packed.
  same_gaps:
    padded_batch_nchw: {layout: nchw, x.strides: &batch [256, 30, 6, 1], y.strides: *batch}
    padded_batch_nhwc: {layout: nhwc, x.strides: &batch_nhwc [256, 1, 48, 8], y.strides: *batch_nhwc}
    channel_slice: {layout: nhwc, x.strides: &slice [480, 1, 96, 16], y.strides: *slice}
    padded_rows: {layout: nchw, x.strides: &rows [320, 40, 8, 1], y.strides: *rows}

  same_gaps_with_dx:
    padded_batch_nchw: {layout: nchw, x.strides: *batch, dy.strides: *batch, dx.strides: *batch}
    padded_batch_nhwc: {layout: nhwc, x.strides: *batch_nhwc, dy.strides: *batch_nhwc, dx.strides: *batch_nhwc}
    channel_slice: {layout: nhwc, x.strides: *slice, dy.strides: *slice, dx.strides: *slice}
    padded_rows: {layout: nchw, x.strides: *rows, dy.strides: *rows, dx.strides: *rows}

  # Rows of the last axis that are cut from longer ones.
  row_views:
    padded_rows: {x.strides: [320, 40, 8, 1], y.strides: [280, 35, 7, 1]}
    strided_rows: {layout: nhwc}

  # The stride of a size-1 axis means nothing. Each of these suggests the wrong layout.
  unit_axes:
    one_sample: {layout: nchw, x: [1, 8, 5, 6], x.strides: [1, 30, 6, 1]}
    one_channel: {layout: nchw, x: [2, 1, 5, 6], x.strides: [30, 1, 6, 1]}
    one_column_nhwc: {layout: nhwc, x: [2, 8, 5, 1], x.strides: [40, 1, 8, 1]}
