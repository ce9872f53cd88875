# Each common filter with each common stride, padding and dilation, on images of several tiles.
format: 1
defaults:
  tier: standard

sets:
  steps: &steps
    unpadded: {}
    padded: {padding: 1}
    strided: {stride: 2}
    strided_padded: {stride: 2, padding: 1}
  more_steps:
    <<: *steps
    padding_2: {padding: 2}
    strided_padding_2: {stride: 2, padding: 2}
    stride_3: {stride: 3}
    dilated: {dilation: 2, padding: 2}
    dilated_strided: {dilation: 2, stride: 2, padding: 1}

  passes:
    fprop: {op: conv_fprop}
    dgrad: {op: conv_dgrad}
    fprop_fp16: {op: conv_fprop, dtype: fp16}
    fprop_last: {op: conv_fprop, layout: channels_last}

cases:
  - name: fp32
    with: {x: [2, 32, 32, 32]}
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      w: [[32, 32, 1, 1], [32, 32, 2, 2], [32, 32, 3, 3], [32, 32, 4, 4], [32, 32, 5, 5]]
      steps: {use: more_steps}

  - name: other_storage
    with: {x: [2, 32, 32, 32]}
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      storage:
        fp32_last: {layout: nhwc}
        fp16: {dtype: fp16}
        fp16_last: {dtype: fp16, layout: nhwc}
        bf16: {dtype: bf16}
        bf16_last: {dtype: bf16, layout: nhwc}
      layer:
        1x1: {w: [64, 32, 1, 1]}
        1x1_strided: {w: [64, 32, 1, 1], stride: 2}
        2x2_strided: {w: [64, 32, 2, 2], stride: 2}
        3x3: {w: [64, 32, 3, 3], padding: 1}
        3x3_strided: {w: [64, 32, 3, 3], stride: 2, padding: 1}
        3x3_dilated: {w: [32, 32, 3, 3], dilation: 2, padding: 2}

  - name: training_batch
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      storage: {fp32: {}, fp16: {dtype: fp16}, fp16_last: {dtype: fp16, layout: nhwc}, bf16_last: {dtype: bf16, layout: nhwc}}
      layer:
        1x1_odd: {x: [32, 128, 7, 7], w: [128, 128, 1, 1]}
        1x1_strided: {x: [32, 32, 16, 16], w: [64, 32, 1, 1], stride: 2}
        3x3: {x: [32, 32, 16, 16], w: [32, 32, 3, 3], padding: 1}
        3x3_odd: {x: [32, 64, 7, 7], w: [64, 64, 3, 3], padding: 1}
        colour: {x: [32, 3, 32, 32], w: [32, 3, 3, 3], stride: 2, padding: 1}
        depthwise: {x: [32, 32, 16, 16], w: [32, 1, 3, 3], padding: 1}

  - name: one_image
    matrix:
      pass: {use: passes}
      layer:
        grey_3x3: {x: [1, 1, 64, 64], w: [1, 1, 3, 3]}
        grey_to_many: {x: [1, 1, 32, 32], w: [32, 1, 3, 3]}
        colour_3x3: {x: [1, 3, 64, 64], w: [32, 3, 3, 3]}
        colour_to_colour: {x: [1, 3, 64, 64], w: [3, 3, 3, 3]}
        to_one_channel: {x: [1, 32, 32, 32], w: [1, 32, 3, 3]}
        wide_1x1: {x: [1, 64, 32, 32], w: [64, 64, 1, 1]}
        wide_3x3: {x: [1, 64, 32, 32], w: [64, 64, 3, 3]}
        odd_image: {x: [1, 32, 33, 33], w: [32, 32, 3, 3]}
        all_odd: {x: [1, 5, 33, 33], w: [7, 5, 3, 3]}
      steps: {use: steps}

  - name: grouped
    with: {x: [2, 32, 32, 32]}
    matrix:
      pass:
        fprop: {op: conv_fprop}
        fprop_last: {op: conv_fprop, layout: nhwc}
        fprop_fp16: {op: conv_fprop, dtype: fp16}
        fprop_fp16_last: {op: conv_fprop, dtype: fp16, layout: nhwc}
        fprop_bf16: {op: conv_fprop, dtype: bf16}
        dgrad: {op: conv_dgrad}
        dgrad_fp16: {op: conv_dgrad, dtype: fp16}
        wgrad: {op: conv_wgrad}
        wgrad_fp16: {op: conv_wgrad, dtype: fp16}
      layer:
        depthwise_1x1: {w: [32, 1, 1, 1]}
        depthwise_3x3: {w: [32, 1, 3, 3], padding: 1}
        depthwise_unpadded: {w: [32, 1, 3, 3]}
        depthwise_strided: {w: [32, 1, 3, 3], stride: 2, padding: 1}
        depthwise_dilated: {w: [32, 1, 3, 3], dilation: 2, padding: 2}
        depthwise_4x4: {w: [32, 1, 4, 4], stride: 2, padding: 1}
        depthwise_5x5: {w: [32, 1, 5, 5], padding: 2}
        multiplier: {w: [64, 1, 3, 3], padding: 1}
        one_filter_a_group: {w: [8, 4, 3, 3], padding: 1}
        two_groups: {w: [64, 16, 3, 3], padding: 1}
        two_groups_strided: {w: [64, 16, 3, 3], stride: 2, padding: 1}
        four_groups_1x1: {w: [64, 8, 1, 1]}

  - name: lines_and_volumes
    matrix:
      pass:
        fprop: {op: conv_fprop}
        fprop_last: {op: conv_fprop, layout: channels_last}
        fprop_fp16: {op: conv_fprop, dtype: fp16}
        fprop_bf16: {op: conv_fprop, dtype: bf16}
        dgrad: {op: conv_dgrad}
        dgrad_fp16: {op: conv_dgrad, dtype: fp16}
        dgrad_bf16_last: {op: conv_dgrad, dtype: bf16, layout: channels_last}
        wgrad: {op: conv_wgrad}
      layer:
        line_1: {x: [2, 64, 512], w: [64, 64, 1]}
        line_3: {x: [1, 64, 512], w: [64, 64, 3], padding: 1}
        line_3_strided: {x: [2, 32, 513], w: [32, 32, 3], stride: 2, padding: 1}
        vocoder: {x: [1, 32, 1024], w: [64, 32, 16], stride: 8, padding: 4}
        waveform: {x: [2, 1, 4000], w: [32, 1, 10], stride: 5}
        fourier_frames: {x: [1, 1, 8192], w: [34, 1, 512], stride: 128}
        grouped_line: {x: [2, 32, 256], w: [32, 8, 5], padding: 2}
        volume_3: {x: [1, 16, 8, 16, 16], w: [16, 16, 3, 3, 3], padding: 1}
        volume_3_unpadded: {x: [2, 4, 9, 17, 17], w: [8, 4, 3, 3, 3]}
        volume_3_strided: {x: [2, 16, 8, 16, 16], w: [32, 16, 3, 3, 3], stride: 2, padding: 1}
        volume_2_strided: {x: [1, 32, 8, 16, 16], w: [32, 32, 2, 2, 2], stride: 2}
        depthwise_volume: {x: [2, 16, 8, 16, 16], w: [16, 1, 3, 3, 3], padding: 1}
        one_frame: {x: [1, 16, 1, 32, 32], w: [16, 16, 3, 3, 3], padding: 1}
        video_patches: {x: [4, 3, 2, 14, 14], w: [64, 3, 2, 14, 14], stride: [2, 14, 14]}

  - name: extremes
    matrix:
      pass:
        fprop: {op: conv_fprop}
        fprop_fp16_last: {op: conv_fprop, dtype: fp16, layout: nhwc}
        dgrad: {op: conv_dgrad}
        wgrad: {op: conv_wgrad}
      layer:
        one_cell: {x: [32, 256, 1, 1], w: [64, 256, 1, 1]}
        one_cell_padded: {x: [2, 64, 1, 1], w: [64, 64, 3, 3], padding: 1}
        filter_is_the_image: {x: [32, 32, 7, 7], w: [32, 32, 7, 7]}
        filter_past_the_image: {x: [2, 32, 4, 4], w: [32, 32, 7, 7], padding: 3}
        padding_past_the_filter: {x: [2, 16, 16, 16], w: [16, 16, 3, 3], padding: 5}
        filter_9x9: {x: [1, 3, 32, 32], w: [32, 3, 9, 9], padding: 4}
        strides_differ: {x: [2, 32, 32, 32], w: [32, 32, 3, 3], stride: [2, 1], padding: 1}
        paddings_differ: {x: [2, 32, 32, 32], w: [32, 32, 3, 3], padding: [0, 1]}
        large_batch: {x: [256, 1, 28, 28], w: [2, 1, 3, 3]}
        many_channels: {x: [1, 512, 8, 8], w: [64, 512, 3, 3], padding: 1}
