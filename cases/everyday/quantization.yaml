# The scales of serving: for a block, a group of 128 or a whole token, on rows as wide as a model's.
format: 1
cases:
  - name: activations
    op: block_scale_quantize
    tier: standard
    matrix:
      dtype: [fp16, bf16]
      format:
        fp8_by_group: {y.dtype: fp8_e4m3, block_size: 128, scale.layout: channels_last}
        fp8_by_token: {y.dtype: fp8_e4m3, block_size: 2048}
        int8_by_token: {y.dtype: int8, block_size: 2048}
        mxfp8: {y.dtype: fp8_e4m3, scale.dtype: fp8_e8m0, block_size: 32}
        nvfp4: {y.dtype: fp4_e2m1, scale.dtype: fp8_e4m3, block_size: 16}
      tokens:
        one: {x: [1, 1, 2048]}
        many: {x: [1, 67, 2048]}
        padding: {x: [1, 4, 2048], x.fill: {constant: 0, at: [[5, 1.5]]}}
