format: 1
defaults:
  with: {x: [2, 8, 5, 6], inv_rms: auto}
  matrix:
    dtype: [fp32, fp16, bf16]
    op: [rmsnorm, rmsnorm_backward]

cases:
  - name: views
    with: {scale: [1, 8, 5, 6]}
    matrix: {view: {use: views}}

  - name: row_views
    matrix: {view: {use: row_views}}

  - name: dx_views
    op: rmsnorm_backward
    with: {scale: [1, 8, 5, 6]}
    matrix: {view: {use: dx_views}}

  - name: parameter_views
    with: {scale: [1, 8, 5, 6]}
    matrix:
      view:
        scale_alone_nhwc: {scale.layout: nhwc}
        unaligned_scale: {scale.offset: 1}
        strided_statistics: {inv_rms.strides: [3, 1, 1, 1]}

  - name: same_gaps
    tier: standard
    op: rmsnorm
    matrix: {scale: [[1, 8, 5, 6], [1, 1, 1, 6]], view: {use: same_gaps}}

  - name: same_gaps_backward
    tier: standard
    op: rmsnorm_backward
    matrix: {scale: [[1, 8, 5, 6], [1, 1, 1, 6]], view: {use: same_gaps_with_dx}}

  - name: unit_axes
    matrix: {view: {use: unit_axes}}
