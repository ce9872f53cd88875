# One layer of each shape that other families of networks have, beside those in models/.
format: 1
defaults:
  tier: standard
  matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad]}

sets:
  storage:
    fp32: {dtype: fp32}
    fp32_last: {dtype: fp32, layout: channels_last}
    fp16_last: {dtype: fp16, layout: channels_last}
    bf16: {dtype: bf16}

cases:
  - name: layers
    matrix:
      storage: {use: storage}
      layer:
        last_batch_of_small_images: {x: [83, 2, 32, 32], w: [32, 2, 5, 5]}
        unpadded_odd_images: {x: [32, 32, 19, 19], w: [32, 32, 3, 3]}
        causal_depthwise: {x: [2, 64, 259], w: [64, 1, 4], pre_padding: 3, post_padding: 0}
        dilated_audio: {x: [1, 32, 2000], w: [32, 32, 7], dilation: 9, padding: 27}
        video_projection: {x: [8, 32, 2, 14, 14], w: [32, 32, 1, 1, 1]}
        same_padding: {x: [2, 3, 16, 16], w: [8, 3, 3, 3], stride: 2, pre_padding: 0, post_padding: 1}
        same_padding_3d: {x: [2, 3, 8, 8, 8], w: [8, 3, 3, 3, 3], stride: 2, pre_padding: 0, post_padding: 1}

  - name: all_operands_sliced
    description: A test for contiguity may pass over an axis of size 1, and with it the gap after each element.
    matrix:
      dtype: [fp32, fp16]
      slice:
        one_column: {x: [2, 2, 5, 1], w: [2, 2, 3, 1], x.strides: [30, 15, 3, 1], w.strides: [18, 9, 3, 1]}
        one_row: {x: [2, 2, 1, 5], w: [2, 2, 1, 3], x.strides: [30, 15, 5, 1], w.strides: [18, 9, 3, 1]}
