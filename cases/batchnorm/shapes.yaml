format: 1
defaults:
  matrix:
    pass: {use: batchnorm_passes}
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: ordinary
    with: {x: [4, 32, 8, 8]}

  - name: tails
    matrix: {shape: {use: image_tails}}

  - name: few_values
    description: With so few values a channel, the biased and the unbiased variance are far apart.
    matrix:
      x: [[2, 8, 1, 1], [1, 8, 1, 3]]
    exclude: [{pass: [inference, from_variance]}]

  - name: one_value
    description: Valid in inference alone.
    with: {x: [1, 8, 1, 1]}
    matrix:
      pass:
        inference: {op: batchnorm_inference}
        from_variance: {op: batchnorm_inference_variance_ext}

  - name: other_ranks
    tier: standard
    matrix:
      layout: [channels_first, channels_last]
      x: [[3, 8, 11], [2, 8, 3, 4, 5]]

  - name: no_space
    with: {x: [9, 16], layout: channels_first}

  - name: planes
    description: Libraries choose among kernels by the size of the plane and of the batch.
    tier: standard
    matrix:
      x: [[64, 24, 7, 7], [130, 8, 5, 5], [9, 12, 23, 23], [2, 6, 130, 131], [3, 1030, 3, 3]]
