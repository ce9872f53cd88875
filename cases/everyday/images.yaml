# Pooling, resizing and norms on images of several tiles, with the options that networks give them.
format: 1
defaults:
  tier: standard

sets:
  storage:
    fp32: {}
    fp32_last: {layout: channels_last}
    fp16: {dtype: fp16}
    bf16_last: {dtype: bf16, layout: channels_last}

cases:
  - name: pooling
    matrix:
      pass:
        max: {op: pooling, mode: max}
        max_with_index_last: {op: pooling, mode: max, index: auto, layout: channels_last}
        max_fp16: {op: pooling, mode: max, dtype: fp16}
        max_backward: {op: pooling_backward, mode: max}
        avg: {op: pooling, mode: avg}
        avg_include_padding: {op: pooling, mode: avg_include_padding}
        avg_backward_last: {op: pooling_backward, mode: avg_include_padding, layout: channels_last}
      window:
        halving: {x: [1, 32, 32, 32], window: 2, stride: 2}
        halving_padded: {x: [1, 3, 33, 33], window: 2, stride: 2, padding: 1}
        halving_ceil: {x: [1, 3, 33, 33], window: 2, stride: 2, ceil_mode: true}
        ceil_padded: {x: [2, 32, 16, 16], window: 3, stride: 2, padding: 1, ceil_mode: true}
        ceil_drops_a_window: {x: [1, 1, 17, 17], window: 3, stride: 3, padding: 1, ceil_mode: true}
        one_cell_strided: {x: [2, 32, 16, 16], window: 1, stride: 2}
        same_at_the_end: {x: [1, 32, 16, 16], window: 2, pre_padding: 0, post_padding: 1}
        oblong: {x: [2, 8, 32, 32], window: [3, 2], stride: [2, 1], padding: [1, 0]}
        global: {x: [2, 32, 32, 32], window: 32}
        line: {x: [2, 32, 513], window: 3, stride: 2, padding: 1}
        long_window: {x: [1, 4, 2048], window: 300, stride: 100}
        volume: {x: [1, 8, 16, 16, 16], window: 2, stride: 2}
        volume_ceil: {x: [2, 3, 8, 10, 12], window: 3, stride: 2, padding: 1, ceil_mode: true}

  - name: resample
    matrix:
      pass:
        forward: {op: resample}
        forward_fp16_last: {op: resample, dtype: fp16, layout: channels_last}
        backward: {op: resample_backward}
      interpolation:
        nearest: {mode: nearest, coordinates: asymmetric}
        bilinear: {mode: bilinear}
        aligned: {mode: bilinear, coordinates: align_corners}
      sizes:
        doubled: {x: [1, 32, 16, 16], output_size: 32}
        tripled: {x: [1, 3, 32, 32], output_size: 96}
        halved: {x: [2, 32, 32, 32], output_size: 16}
        photograph: {x: [1, 3, 120, 160], output_size: 56}
        one_axis_kept: {x: [1, 1, 32, 33], output_size: [32, 100]}
        long_line: {x: [1, 2, 1000], output_size: 16001}
        volume: {x: [1, 4, 8, 8, 8], output_size: 16}

  - name: norms
    matrix:
      storage: {use: storage}
      pass:
        batchnorm: {op: batchnorm, prev_running_mean: auto, prev_running_variance: auto, momentum: 0.1,
                    next_running_mean: auto, next_running_variance: auto}
        batchnorm_backward: {op: batchnorm_backward, mean: auto, inv_variance: auto}
        from_variance: {op: batchnorm_inference_variance_ext}
        one_group: {op: groupnorm}
        one_group_backward: {op: groupnorm_backward, mean: auto, inv_variance: auto}
      x: [[1, 3, 128, 128], [32, 32, 7, 7], [2, 32, 1024], [1, 8, 16, 16, 16], [256, 128, 1, 1]]
