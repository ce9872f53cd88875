format: 1
sets:
  formats:
    mxfp8: {y.dtype: fp8_e4m3, scale.dtype: fp8_e8m0, block_size: 32}
    mxfp4: {y.dtype: fp4_e2m1, scale.dtype: fp8_e8m0, block_size: 32}
    nvfp4: {y.dtype: fp4_e2m1, scale.dtype: fp8_e4m3, block_size: 16}
    fp8_with_fp32_scales: {y.dtype: fp8_e4m3, block_size: 32}

defaults:
  with: {op: block_scale_quantize, x: [1, 8, 64]}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    with: {x: [1, 128, 128]}
    matrix: {format: {use: formats}, layout: [channels_first, channels_last]}

  - name: other_formats
    with: {block_size: 32}
    matrix:
      format:
        mxfp8_e5m2: {y.dtype: fp8_e5m2, scale.dtype: fp8_e8m0}
        mxfp6_e2m3: {y.dtype: fp6_e2m3, scale.dtype: fp8_e8m0}
        mxfp6_e3m2: {y.dtype: fp6_e3m2, scale.dtype: fp8_e8m0}
        fnuz: {y.dtype: fp8_e4m3_fnuz}
        int8: {y.dtype: int8}
        int4: {y.dtype: int4}

  - name: blocks
    tier: standard
    with: {y.dtype: fp8_e4m3}
    matrix:
      scale.dtype: [fp32, fp8_e8m0]
      shape:
        three_blocks_a_row: {x: [3, 5, 96], block_size: 32}
        one_block: {x: [1, 1, 32], block_size: 32}
        blocks_of_1: {x: [1, 5, 7], block_size: 1}
        blocks_of_71: {x: [1, 3, 142], block_size: 71}
        blocks_of_128: {x: [4, 256], block_size: 128}
        down_columns: {x: [2, 64, 17], block_size: 32, axis: 1}
        transposed: {x: [1, 64, 32], block_size: 32, axis: -2, transpose: true, y.layout: channels_last}
        channels_of_images: {x: [2, 32, 3, 5], block_size: 16, axis: 1, layout: nhwc}

  - name: values
    matrix:
      format: {use: formats}
      values:
        zero_blocks: {x.fill: {constant: 0, at: [[101, 5]]}}
        negative: {x.fill: {uniform: [-90, -1]}}
        outliers_at_the_ends: {x.fill: {uniform: [-1, 1], at: [[0, 300], [95, -300], [-1, 300]]}}
        peak_just_below_a_power_of_two: {x.fill: {values: [63.5, -1, 17, -40, 5]}}
    exclude: [{format: mxfp4}]

  - name: extreme_scales
    with: {y.dtype: fp8_e4m3, block_size: 32}
    matrix:
      scale.dtype: [fp32, fp8_e8m0]
      values:
        small: {x.fill: {uniform: [0.0001, 0.001]}}
        large: {x.fill: {uniform: [-60000, 60000]}}

  - name: views
    with: {y.dtype: fp8_e4m3, block_size: 32}
    matrix:
      view:
        padded_batch: {x: [2, 4, 64], x.strides: [272, 64, 1], y.strides: [288, 64, 1], scale.strides: [12, 2, 1]}
        padded_rows: {x.strides: [640, 80, 1], y.strides: [768, 96, 1], scale.strides: [32, 4, 1]}
        output_alone_column_major: {x: [2, 4, 64], y.layout: channels_last}
        input_alone_column_major: {x: [2, 4, 64], x.layout: channels_last}
        scale_alone_column_major: {scale.layout: channels_last}
        unaligned: {x.offset: 1, y.offset: 3, scale.offset: 1}
        unit_axis: {x.strides: [1, 64, 1]}
