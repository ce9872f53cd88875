format: 1
defaults:
  with: {x: [2, 8, 5, 6], window: 3, padding: 1}
  matrix:
    dtype: [fp32, fp16, bf16]
    mode: [max, avg]

cases:
  - name: views
    matrix: {op: [pooling, pooling_backward], view: {use: views}}

  - name: dx_views
    op: pooling_backward
    matrix: {view: {use: dx_views}}

  - name: index_views
    op: pooling
    with: {mode: max, index: auto}
    matrix:
      view:
        index_alone_nchw: {layout: nhwc, index.layout: nchw}
        padded_index: {layout: nchw, index.strides: [256, 30, 6, 1], index.offset: 1}

  - name: same_gaps
    tier: standard
    op: pooling_backward
    matrix: {view: {use: same_gaps_with_dx}}

  - name: unit_axes
    matrix: {op: [pooling, pooling_backward], view: {use: unit_axes}}
