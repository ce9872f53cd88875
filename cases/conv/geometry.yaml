format: 1
defaults:
  matrix:
    op: [conv_fprop, conv_dgrad, conv_wgrad]
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: tails
    matrix: {shape: {use: conv_tails}}

  - name: windows
    matrix: {shape: {use: conv_windows}}

  - name: full_width_filter
    description: The output is one column wide, whatever the stride.
    matrix:
      shape: {use: conv_full_width_filters}
      stride: [[1, 3], [2, 1]]

  - name: single_column
    matrix:
      shape: {use: conv_single_columns}
      steps:
        padded: {padding: [1, 2]}
        reads_only_padding: {stride: [1, 2], padding: [0, 1], dilation: [1, 3]}

  - name: other_ranks
    matrix:
      layout: [channels_first, channels_last]
      shape: {use: conv_other_ranks}

  - name: tiny_sweep
    description: Every pair of stride, padding, dilation and kind of channels, on an input barely larger than the filter.
    tier: standard
    combine: pairwise
    matrix:
      shape:
        few_channels: {x: [2, 3, 5, 4], w: [2, 3, 3, 2]}
        channels_16: {x: [1, 16, 5, 4], w: [16, 16, 2, 2]}
        channels_32_one_tap: {x: [2, 32, 3, 2], w: [32, 32, 1, 1]}
        one_row: {x: [2, 16, 1, 7], w: [8, 16, 1, 3]}
        grouped: {x: [2, 16, 5, 4], w: [32, 4, 3, 1]}
        depthwise: {x: [2, 32, 5, 7], w: [32, 1, 3, 3]}
      stride: [1, 2, [1, 2], [3, 1], [2, 4], 5]
      padding: [0, 1, [0, 2], [3, 0], [2, 1], 4]
      dilation: [1, 2, [1, 3], [2, 1]]

  - name: many_tiles
    description: Large enough for several tiles and for split sums, with a remainder on every axis.
    tier: standard
    matrix:
      shape:
        aligned_channels: {x: [5, 136, 19, 23], w: [264, 136, 3, 3], padding: 1}
        odd_channels: {x: [3, 67, 33, 31], w: [131, 67, 3, 3], stride: 2, padding: 1}
        large_filter: {x: [2, 8, 45, 47], w: [24, 8, 11, 11], stride: 4, padding: 2}
        large_depthwise_filter: {x: [2, 40, 30, 30], w: [40, 1, 13, 13], padding: 6}
        32_groups: {x: [3, 128, 15, 15], w: [128, 4, 3, 3], padding: 1}
        wide_dilation: {x: [2, 32, 33, 33], w: [32, 32, 3, 3], dilation: 12, padding: 12}
