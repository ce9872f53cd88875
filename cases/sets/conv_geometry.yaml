# Convolution problems for all three directions.
format: 1
sets:
  conv_ordinary:
    3x3: {x: [8, 32, 28, 28], w: [32, 32, 3, 3], padding: 1}
    3x3_stride_2: {x: [2, 32, 12, 12], w: [64, 32, 3, 3], stride: 2, padding: 1}
    1x1: {x: [2, 64, 8, 8], w: [32, 64, 1, 1]}
    5x5: {x: [2, 16, 10, 10], w: [16, 16, 5, 5], padding: 2, tier: standard}
    7x7_three_channels: {x: [2, 3, 16, 16], w: [16, 3, 7, 7], stride: 2, padding: 3}

  conv_groups:
    two_groups: {x: [2, 32, 6, 6], w: [32, 16, 3, 3], padding: 1}
    odd_groups: {x: [2, 9, 6, 7], w: [15, 3, 3, 2], padding: [1, 0]}
    two_channels_a_group: {x: [2, 16, 7, 7], w: [16, 2, 3, 3], stride: 2, padding: 1}
    one_filter_a_group: {x: [2, 16, 5, 5], w: [4, 4, 1, 1], tier: standard}
    depthwise: {x: [2, 32, 8, 8], w: [32, 1, 3, 3], padding: 1}
    depthwise_stride_2: {x: [2, 17, 9, 8], w: [17, 1, 3, 3], stride: 2, padding: 1}
    depthwise_dilated: {x: [2, 16, 9, 9], w: [16, 1, 5, 3], dilation: [1, 2], padding: 2, tier: standard}
    depthwise_multiplier: {x: [2, 8, 7, 7], w: [24, 1, 3, 3], stride: 2, padding: 1}

  conv_tails:
    one_of_everything: {x: [1, 1, 1, 1], w: [1, 1, 1, 1]}
    one_channel_one_filter: {x: [2, 1, 7, 9], w: [1, 1, 3, 3], tier: standard}
    channels_7_filters_9: {x: [3, 7, 5, 5], w: [9, 7, 3, 3], padding: 1}
    channels_17_filters_15: {x: [2, 17, 5, 6], w: [15, 17, 3, 3], padding: 1}
    channels_33_filters_65: {x: [1, 33, 4, 5], w: [65, 33, 2, 2]}
    channels_127_filters_71: {x: [3, 127, 1, 29], w: [71, 127, 1, 1], tier: standard}
    1x1_one_past_16: {x: [1, 33, 1, 17], w: [17, 33, 1, 1]}
    half_tiles: {x: [3, 72, 5, 5], w: [136, 72, 1, 1], tier: standard}
    batch_33: {x: [33, 8, 3, 3], w: [8, 8, 3, 3], padding: 1, tier: standard}
    width_65: {x: [1, 8, 3, 65], w: [8, 8, 3, 3], padding: 1}
    height_129: {x: [1, 4, 129, 3], w: [4, 4, 3, 3], padding: 1, tier: standard}

  conv_windows:
    stride_leaves_a_remainder: {x: [2, 16, 10, 12], w: [16, 16, 3, 3], stride: [2, 4]}
    stride_above_filter: {x: [2, 8, 9, 10], w: [8, 8, 2, 2], stride: 3, tier: standard}
    stride_equals_filter: {x: [2, 3, 12, 12], w: [16, 3, 4, 4], stride: 4, tier: standard}
    1x1_stride_2: {x: [2, 16, 8, 7], w: [32, 16, 1, 1], stride: 2, tier: standard}
    1x1_stride_and_padding: {x: [2, 16, 5, 6], w: [16, 16, 1, 1], stride: 2, padding: 1, tier: standard}
    dilated: {x: [2, 16, 9, 9], w: [16, 16, 3, 3], dilation: 2, padding: 2, tier: standard}
    stride_shares_a_factor_with_dilation: {x: [2, 8, 11, 12], w: [8, 8, 3, 3], stride: 2, dilation: [2, 4], padding: 1}
    everything_per_axis: {x: [2, 8, 9, 13], w: [16, 8, 2, 3], stride: [2, 3], dilation: [3, 2], padding: [1, 2]}
    padding_above_filter: {x: [2, 8, 4, 5], w: [8, 8, 2, 3], padding: [3, 4]}
    filter_above_input: {x: [2, 8, 2, 3], w: [8, 8, 5, 5], padding: 2}
    filter_equals_input: {x: [3, 16, 4, 5], w: [16, 16, 4, 5], tier: standard}
    1x7: {x: [2, 8, 5, 9], w: [8, 8, 1, 7], padding: [0, 3], tier: standard}
    padding_after_only: {x: [2, 16, 8, 8], w: [16, 16, 3, 3], stride: 2, pre_padding: 0, post_padding: 1, tier: standard}
    four_different_paddings: {x: [2, 8, 5, 6], w: [8, 8, 3, 4], pre_padding: [2, 1], post_padding: [0, 3]}
    flipped_filter: {x: [2, 8, 6, 7], w: [8, 8, 2, 3], stride: [1, 2], padding: 1, conv_mode: convolution}

  # The filter is as wide as the input, so a fast path may fold the width into the channels.
  conv_full_width_filters:
    few_channels: {x: [2, 3, 5, 3], w: [4, 3, 3, 3]}
    channels_16: {x: [2, 16, 5, 3], w: [32, 16, 3, 3]}
    depthwise: {x: [2, 32, 5, 2], w: [32, 1, 3, 2]}
    depthwise_multiplier: {x: [2, 16, 5, 3], w: [32, 1, 3, 3]}

  # One cell and one tap on an axis, where stride and dilation should change nothing.
  conv_single_columns:
    few_channels: {x: [2, 2, 5, 1], w: [2, 2, 1, 1]}
    channels_32: {x: [2, 32, 5, 1], w: [16, 32, 3, 1]}
    depthwise: {x: [2, 16, 4, 1], w: [16, 1, 2, 1]}

  conv_other_ranks:
    1d: {x: [2, 16, 32], w: [16, 16, 3], padding: 1}
    1d_uneven: {x: [3, 5, 23], w: [7, 5, 4], stride: 3, dilation: 2, padding: 2}
    1d_depthwise_causal: {x: [2, 16, 17], w: [16, 1, 4], pre_padding: 3, post_padding: 0, tier: standard}
    3d: {x: [2, 16, 4, 6, 6], w: [16, 16, 3, 3, 3], padding: 1}
    3d_per_axis: {x: [2, 3, 7, 6, 9], w: [5, 3, 2, 3, 2], stride: [3, 1, 2], dilation: [2, 1, 3], padding: [1, 2, 0]}
    3d_grouped: {x: [2, 8, 5, 4, 5], w: [16, 2, 3, 1, 3], stride: 2, padding: [1, 0, 1]}
    3d_one_plane: {x: [2, 8, 1, 5, 4], w: [8, 8, 3, 3, 3], padding: 1, tier: standard}
