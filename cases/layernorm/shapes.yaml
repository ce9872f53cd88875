format: 1
defaults:
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    matrix:
      pass: {use: layernorm_passes}
      layout: [nchw, nhwc]
      shape:
        tokens: {x: [16, 256, 1, 1], scale: [1, 256, 1, 1]}
        images: {x: [4, 16, 4, 4], scale: [1, 16, 4, 4]}
        planes: {x: [2, 3, 5, 8], scale: [1, 1, 5, 8]}

  - name: tails
    tier: standard
    matrix: {pass: {use: layernorm_passes}, shape: {use: row_tails}}

  - name: other_ranks
    tier: standard
    with: {mean: auto, inv_variance: auto}
    matrix:
      op: [layernorm, layernorm_backward]
      shape:
        one_row: {x: [48], normalized_dim_count: 1}
        rank_2: {x: [8, 64], scale: [1, 64]}
        rank_3: {x: [2, 8, 128], scale: [1, 1, 128]}
        rank_5: {x: [2, 3, 2, 4, 5], scale: [1, 1, 2, 4, 5]}
        short_scale: {x: [3, 5, 4, 6], scale: [4, 6]}
        every_axis: {x: [3, 4, 5], normalized_dim_count: 3}
        one_element: {x: [6, 1], normalized_dim_count: 1}

  - name: fp32_parameters
    description: Mixed-precision training keeps the parameters and their gradients in fp32.
    with: {x: [32, 128, 1, 1], scale: [1, 128, 1, 1], scale.dtype: fp32, mean: auto, inv_variance: auto}
    matrix:
      pass:
        training: {op: layernorm, bias.dtype: fp32}
        backward: {op: layernorm_backward, dscale.dtype: fp32, dbias.dtype: fp32}
      dtype: [fp16, bf16]

  - name: fp64
    with: {x: [8, 1, 1, 64], dtype: fp64, compute_dtype: io}
    matrix: {op: [layernorm, layernorm_backward]}

  - name: wide_rows
    tier: standard
    with: {mean: auto, inv_variance: auto}
    matrix: {op: [layernorm, layernorm_backward], shape: {use: wide_rows}}
