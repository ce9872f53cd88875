# `dtype` is the type of the output.
format: 1
defaults:
  with: {op: block_scale_dequantize, x: [1, 8, 64], x.dtype: fp8_e4m3, block_size: [32]}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    with: {x: [1, 128, 128]}
    matrix:
      format:
        mxfp8: {scale.dtype: fp8_e8m0}
        mxfp4: {x.dtype: fp4_e2m1, scale.dtype: fp8_e8m0}
        nvfp4: {x.dtype: fp4_e2m1, scale.dtype: fp8_e4m3, block_size: [16]}
        fp8_with_fp32_scales: {scale.dtype: fp32}
      layout: [channels_first, channels_last]

  - name: other_formats
    matrix:
      format:
        mxfp8_e5m2: {x.dtype: fp8_e5m2, scale.dtype: fp8_e8m0}
        mxfp6_e2m3: {x.dtype: fp6_e2m3, scale.dtype: fp8_e8m0}
        mxfp6_e3m2: {x.dtype: fp6_e3m2, scale.dtype: fp8_e8m0}
        fnuz: {x.dtype: fp8_e4m3_fnuz}
        int8: {x.dtype: int8}
        int4_with_fp16_scales: {x.dtype: int4, scale.dtype: fp16}

  - name: blocks
    matrix:
      shape:
        three_blocks_a_row: {x: [3, 5, 96]}
        one_block: {x: [1, 1, 32]}
        blocks_of_1: {x: [1, 5, 7], block_size: [1]}
        blocks_of_71: {x: [1, 3, 142], block_size: [71]}
        down_columns: {x: [2, 64, 17], block_size: [32, 1]}
        tiles: {x: [2, 24, 32], block_size: [8, 16]}
        channels_of_images: {x: [2, 32, 3, 5], block_size: [16, 1, 1], layout: nhwc}

  - name: values
    matrix:
      values:
        negative_scales: {is_negative_scale: true}
        zero_scales: {scale.fill: {values: [0, 1.5, 0.25]}}
        subnormal_elements: {x.fill: {uniform: [-0.015, 0.015]}}
        largest_elements: {x.fill: {values: [448, -448, 416]}}
        scale_passes_fp16: {x.fill: {uniform: [-0.25, 0.25]}, scale.fill: {uniform: [70000, 200000]}}
        nan_elements: {x.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
        nan_scale: {scale.dtype: fp8_e8m0, scale.fill: {at: [[0, nan], [-1, nan]]}}

  - name: views
    matrix:
      view:
        padded_batch: {x: [2, 4, 64], x.strides: [272, 64, 1], y.strides: [288, 64, 1], scale.strides: [12, 2, 1]}
        padded_rows: {x.strides: [640, 80, 1], y.strides: [768, 96, 1], scale.strides: [32, 4, 1]}
        scale_alone_column_major: {scale.layout: channels_last}
        output_alone_column_major: {x: [2, 4, 64], y.layout: channels_last}
        input_alone_column_major: {x: [2, 4, 64], x.layout: channels_last}
        unaligned: {x.offset: 1, y.offset: 3, scale.offset: 1}
        unit_axis: {x.strides: [1, 64, 1]}
