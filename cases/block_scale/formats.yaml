# The formats that hardware has, with rows and widths that fill no launch and no tile of scales.
format: 1
defaults:
  tier: standard
  matrix:
    dtype: [fp32, bf16]
    x: [[1, 1, 96], [1, 130, 160]]

cases:
  - name: quantize
    op: block_scale_quantize
    matrix:
      format:
        nvfp4: {y.dtype: fp4_e2m1, scale.dtype: fp8_e4m3, block_size: 16}
        mxfp4: {y.dtype: fp4_e2m1, scale.dtype: fp8_e8m0, block_size: 32}
        mxfp8: {y.dtype: fp8_e4m3, scale.dtype: fp8_e8m0, block_size: 32}

  - name: dequantize
    op: block_scale_dequantize
    matrix:
      format:
        nvfp4: {x.dtype: fp4_e2m1, scale.dtype: fp8_e4m3, block_size: [16]}
        mxfp4: {x.dtype: fp4_e2m1, scale.dtype: fp8_e8m0, block_size: [32]}
        mxfp8: {x.dtype: fp8_e4m3, scale.dtype: fp8_e8m0, block_size: [32]}
