format: 1
defaults:
  with: {op: reduction}
  matrix:
    mode: [add, avg, norm1, norm2, min, max, amax, mul, mul_no_zeros]
    dtype: [fp32, fp16, bf16]

cases:
  - name: axes
    tier: standard
    with: {in: [4, 16, 6, 8]}
    matrix:
      layout: [nchw, nhwc]
      over:
        channels: {out: [4, 1, 6, 8]}
        plane: {out: [4, 16, 1, 1]}
        all_but_channels: {out: [1, 16, 1, 1]}

  - name: tails
    tier: standard
    matrix:
      shape:
        rows_of_7: {in: [1, 33, 7], out: [1, 33, 1], tier: standard}
        rows_of_127: {in: [2, 5, 127], out: [2, 5, 1]}
        columns_of_65: {in: [1, 65, 17], out: [1, 1, 17]}
        everything: {in: [5, 5, 41], out: [1, 1, 1]}
        alternate_axes: {in: [3, 2, 5, 3, 4], out: [1, 2, 1, 3, 1]}

  - name: views
    with: {in: [2, 8, 5, 6], out: [2, 8, 1, 6]}
    matrix:
      mode: [add, max]
      view:
        padded_batch: {layout: nchw, in.strides: [256, 30, 6, 1], out.strides: [64, 6, 6, 1]}
        input_channel_slice: {layout: nhwc, in.strides: [480, 1, 96, 16], in.offset: 8}
        output_channel_slice: {layout: nhwc, out.strides: [96, 1, 96, 16], out.offset: 8}
        no_unit_stride: {layout: nchw, in.strides: [480, 60, 12, 2], out.strides: [144, 18, 18, 3]}
        unaligned: {layout: nchw, in.offset: 1, out.offset: 3}
        nchw_to_nhwc: {layout: nchw, out.layout: nhwc}
        nhwc_to_nchw: {layout: nhwc, out.layout: nchw}

  - name: unit_axes
    description: The stride of a size-1 axis means nothing. Each of these suggests the wrong layout.
    matrix:
      mode: [add, max]
      view:
        one_sample: {in: [1, 8, 5, 6], in.strides: [1, 30, 6, 1], out: [1, 8, 1, 6]}
        one_channel: {in: [2, 1, 5, 6], in.strides: [30, 1, 6, 1], out: [2, 1, 5, 1]}

  - name: deterministic
    with: {mode: add, is_deterministic: true, in: [8, 16, 16, 8], out: [1, 16, 1, 1], layout: nhwc}

  - name: other_types
    with: {in: [4, 16, 6, 8], out: [4, 16, 1, 1]}
    matrix:
      mode: [add, max, amax]
      dtype:
        fp64: {dtype: fp64, compute_dtype: io}
        fp16_to_fp32: {dtype: fp16, out.dtype: fp32}
        bf16_to_fp32: {dtype: bf16, out.dtype: fp32}
        fp8_to_fp32: {dtype: fp8_e4m3, out.dtype: fp32}
        int8_to_int32: {dtype: int8, compute_dtype: int32, out.dtype: int32}

  - name: several_passes
    description: Too much for one block, so partial results are combined.
    tier: standard
    matrix:
      shape:
        long_rows: {in: [1, 3, 100003], out: [1, 3, 1]}
        long_columns: {in: [1, 30011, 9], out: [1, 1, 9]}
        everything: {in: [7, 33, 1031], out: [1, 1, 1]}
