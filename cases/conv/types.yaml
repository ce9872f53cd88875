format: 1
defaults:
  with: {x: [2, 32, 8, 8], w: [32, 32, 3, 3], padding: 1}
  matrix:
    layout: [nchw, nhwc]

cases:
  - name: fp64
    with: {dtype: fp64, compute_dtype: io}
    matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad]}

  - name: fp32_output
    description: A wide output shows errors that rounding to 16 bits would hide.
    matrix:
      dtype: [fp16, bf16]
      direction:
        fprop: {op: conv_fprop, y.dtype: fp32}
        dgrad: {op: conv_dgrad, dx.dtype: fp32}
        wgrad: {op: conv_wgrad, dw.dtype: fp32}

  - name: fp8
    matrix:
      dtype: [fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, fp8_e5m2_fnuz]
      direction:
        fprop: {op: conv_fprop}
        fprop_to_fp16: {op: conv_fprop, y.dtype: fp16}
        dgrad_to_fp16: {op: conv_dgrad, dx.dtype: fp16}
        wgrad_to_fp32: {op: conv_wgrad, dw.dtype: fp32}

  - name: int8
    op: conv_fprop
    with: {dtype: int8, compute_dtype: int32}
    matrix:
      y.dtype: [int32, fp32, int8]
      values:
        full_range: {}
        pairs_pass_int16: {x.fill: {constant: -128}, w.fill: {values: [-128, -128, -128, 127, 127]}}
