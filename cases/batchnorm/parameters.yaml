format: 1
defaults:
  with: {x: [3, 8, 4, 5]}
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: nothing_saved
    op: batchnorm

  - name: running_statistics
    op: batchnorm
    with: {prev_running_mean: auto, prev_running_variance: auto, next_running_mean: auto, next_running_variance: auto}
    matrix: {momentum: [0, 0.7, 1]}

  - name: epsilon
    matrix:
      pass:
        training: {op: batchnorm, mean: auto, inv_variance: auto}
        from_variance: {op: batchnorm_inference_variance_ext}
      epsilon: [0.001, 0.5]

  - name: variance_near_zero
    description: Epsilon decides the answer.
    op: batchnorm_inference_variance_ext
    with: {variance.fill: {values: [0, 1e-7, 1e-5, 1e-3]}}

  - name: zero_scale
    description: Residual branches start out this way.
    with: {scale.fill: {values: [0, 1, -1]}}
    matrix: {op: [batchnorm, batchnorm_inference, batchnorm_backward]}

  - name: parameters_of_rank_two
    op: batchnorm_inference
    with: {mean: [1, 8], inv_variance: [1, 8], scale: [1, 8], bias: [1, 8]}

  - name: fp64
    with: {dtype: fp64, compute_dtype: io, scale.dtype: io}
    matrix:
      pass:
        training: {op: batchnorm, bias.dtype: io}
        inference: {op: batchnorm_inference, bias.dtype: io, mean.dtype: io, inv_variance.dtype: io}
        from_variance: {op: batchnorm_inference_variance_ext, bias.dtype: io, mean.dtype: io, variance.dtype: io}
        backward: {op: batchnorm_backward, dscale.dtype: io, dbias.dtype: io}
