format: 1
sets:
  long_channels:
    batch: {x: [4104, 4, 1, 1]}
    plane: {x: [1, 4, 65, 65]}
    both: {x: [16, 8, 16, 17]}

defaults:
  with: {x: [4, 8, 6, 6]}
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: large_mean
    matrix: {dtype: {use: large_means}, pass: {use: batchnorm_training_passes}}

  - name: spreads
    matrix: {pass: {use: batchnorm_training_passes}, values: {use: spreads}}

  - name: far_from_the_running_mean
    description: The difference passes fp16's range, and the small inverse deviation brings it back.
    with: {x.fill: {uniform: [30000, 60000]}, mean.fill: {uniform: [-60000, -30000]}}
    matrix:
      pass:
        inference: {op: batchnorm_inference, inv_variance.fill: {uniform: [1e-5, 2e-5]}}
        from_variance: {op: batchnorm_inference_variance_ext, variance.fill: {uniform: [1e9, 1e10]}}

  - name: near_the_running_mean
    description: Statistics that were rounded to 16 bits lose the difference.
    with: {x.fill: {normal: [100, 1]}, mean.fill: {normal: [100, 1]}}
    matrix: {op: [batchnorm_inference, batchnorm_inference_variance_ext]}

  - name: long_sums
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    op: batchnorm
    with: {mean: auto, inv_variance: auto, x.fill: {uniform: [1, 3]}}
    matrix: {along: {use: long_channels}}

  - name: long_gradient_sums
    op: batchnorm_backward
    with: {mean: auto, inv_variance: auto}
    matrix: {along: {use: long_channels}, values: {use: same_sign_gradients}}

  - name: nonfinite
    description: In training it spoils its own channel and no other.
    matrix:
      op: [batchnorm, batchnorm_inference, batchnorm_inference_variance_ext]
      values: {use: nonfinite_x}

  - name: nan_gradient
    op: batchnorm_backward
    with: {mean: auto, inv_variance: auto, dy.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
