# Pooling problems for both directions.
format: 1
sets:
  # Both kinds of average are the same here.
  pooling_unpadded:
    2x2_stride_2: {x: [2, 16, 8, 8], window: 2, stride: 2}
    stride_leaves_a_remainder: {x: [2, 8, 10, 12], window: 3, stride: [2, 4]}
    stride_above_window: {x: [2, 3, 9, 10], window: 2, stride: 3}
    one_cell_stride_2: {x: [2, 8, 5, 6], window: 1, stride: 2, tier: standard}
    per_axis: {x: [2, 5, 7, 9], window: [3, 2], stride: [1, 2]}
    window_equals_width: {x: [2, 16, 6, 3], window: [2, 3], stride: [1, 3], tier: standard}
    global: {x: [3, 32, 7, 7], window: 7}
    dilated: {x: [2, 4, 9, 11], window: [2, 3], dilation: [3, 2], stride: [1, 2]}
    window_of_255_cells: {x: [1, 3, 31, 35], window: [15, 17], stride: [2, 1]}

  pooling_edges:
    3x3_stride_2: {x: [2, 16, 8, 8], window: 3, stride: 2, padding: 1, tier: standard}
    padding_per_axis: {x: [2, 5, 6, 7], window: [3, 5], stride: [2, 1], padding: [1, 2], tier: standard}
    four_different_paddings: {x: [2, 4, 6, 7], window: [3, 4], stride: 2, pre_padding: [2, 0], post_padding: [1, 3]}
    window_above_input: {x: [2, 8, 2, 3], window: 5, padding: 2, tier: standard}
    windows_of_only_padding: {x: [2, 3, 4, 5], window: 2, padding: [2, 3]}
    dilation_does_not_divide_padding: {x: [2, 3, 5, 11], window: 3, dilation: [3, 2], padding: 1}
    ceil_adds_a_window: {x: [2, 8, 6, 8], window: 3, stride: 2, ceil_mode: true}
    ceil_passes_the_padding: {x: [2, 3, 6, 8], window: 3, stride: [2, 3], padding: 1, ceil_mode: true, tier: standard}
    ceil_window_starts_in_padding: {x: [2, 3, 5, 3], window: 2, stride: 2, padding: 1, ceil_mode: true}
    ceil_padding_and_dilation: {x: [2, 3, 8, 9], window: 3, stride: [2, 3], padding: 1, dilation: 2, ceil_mode: true}

  pooling_other_ranks:
    1d: {x: [2, 8, 18], window: 3, stride: 2, padding: 1}
    3d: {x: [2, 8, 4, 6, 6], window: 2, stride: 2}
    3d_per_axis: {x: [2, 3, 7, 6, 9], window: [3, 2, 4], stride: [2, 1, 3], padding: [1, 0, 2]}
    3d_ceil: {x: [1, 5, 6, 4, 5], window: [3, 3, 2], stride: 2, padding: [1, 0, 0], ceil_mode: true, tier: standard}
