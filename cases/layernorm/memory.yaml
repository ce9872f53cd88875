format: 1
defaults:
  with: {x: [2, 8, 5, 6], normalized_dim_count: 3, mean: auto, inv_variance: auto}
  matrix:
    dtype: [fp32, fp16, bf16]
    op: [layernorm, layernorm_backward]

cases:
  - name: views
    matrix: {view: {use: views}}

  - name: row_views
    with: {normalized_dim_count: 1}
    matrix: {view: {use: row_views}}

  - name: dx_views
    op: layernorm_backward
    matrix: {view: {use: dx_views}}

  - name: parameter_views
    matrix:
      view:
        scale_alone_nhwc: {scale.layout: nhwc}
        unaligned_scale: {scale.offset: 1}
        strided_statistics: {mean.strides: [2, 1, 1, 1], inv_variance.strides: [3, 1, 1, 1]}

  - name: same_gaps
    tier: standard
    op: layernorm
    matrix: {normalized_dim_count: [3, 1], view: {use: same_gaps}}

  - name: same_gaps_backward
    tier: standard
    op: layernorm_backward
    matrix: {normalized_dim_count: [3, 1], view: {use: same_gaps_with_dx}}

  - name: unit_axes
    matrix: {view: {use: unit_axes}}
