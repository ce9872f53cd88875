format: 1
defaults:
  matrix:
    pass: {use: rmsnorm_passes}
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    matrix:
      layout: [nchw, nhwc]
      shape:
        tokens: {x: [16, 256, 1, 1], scale: [1, 256, 1, 1]}
        images: {x: [4, 16, 4, 4], scale: [1, 16, 4, 4]}
        planes: {x: [2, 3, 5, 8], scale: [1, 1, 5, 8]}

  - name: tails
    tier: standard
    matrix: {shape: {use: row_tails}}

  - name: other_ranks
    tier: standard
    matrix:
      shape:
        rank_2: {x: [8, 64]}
        rank_3: {x: [2, 8, 128]}
        rank_5: {x: [2, 3, 2, 4, 5], scale: [1, 1, 2, 4, 5]}
        one_element: {x: [6, 1]}

  - name: bias
    matrix:
      pass:
        training: {op: rmsnorm, forward_phase: training, bias: auto}
        backward: {op: rmsnorm_backward, dbias: auto}
      x: [[16, 1, 1, 128], [71, 1, 1, 13]]

  - name: fp32_parameters
    description: Mixed-precision training keeps the parameters and their gradients in fp32.
    with: {x: [32, 128, 1, 1], scale: [1, 128, 1, 1], scale.dtype: fp32}
    matrix:
      pass:
        training: {op: rmsnorm, forward_phase: training}
        backward: {op: rmsnorm_backward, dscale.dtype: fp32}
      dtype: [fp16, bf16]

  - name: fp64
    with: {x: [8, 1, 1, 64], dtype: fp64, compute_dtype: io, inv_rms.dtype: io}
    matrix:
      pass:
        training: {op: rmsnorm, forward_phase: training}
        backward: {op: rmsnorm_backward}

  - name: wide_rows
    tier: standard
    matrix: {shape: {use: wide_rows}}
