format: 1
defaults:
  with: {x: [2, 8, 5, 6]}
  matrix:
    dtype: [fp32, fp16, bf16]
    op: [batchnorm, batchnorm_inference, batchnorm_inference_variance_ext, batchnorm_backward]

cases:
  - name: views
    matrix: {view: {use: views}}

  - name: dx_views
    op: batchnorm_backward
    matrix: {view: {use: dx_views}}

  - name: parameter_views
    matrix:
      view:
        unaligned_scale: {scale.offset: 1}
        strided_scale: {scale.strides: [16, 2, 1, 1]}

  - name: same_gaps
    tier: standard
    matrix: {op: [batchnorm, batchnorm_inference], view: {use: same_gaps}}

  - name: same_gaps_backward
    tier: standard
    op: batchnorm_backward
    matrix: {view: {use: same_gaps_with_dx}}

  - name: unit_axes
    matrix: {view: {use: unit_axes}}
