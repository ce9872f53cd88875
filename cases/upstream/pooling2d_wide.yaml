# AMD's pooling2d_wide.cpp. Its first command line comes to 11 pairs of input and window in 3 modes.
format: 1
sets:
  # They differ only in size, so the quick tier has only the smallest and the largest window.
  wide_windows:
    255_by_35: {x: [1, 3, 255, 255], window: 35, tier: standard}
    255_by_100: {x: [1, 3, 255, 255], window: 100, tier: standard}
    255_whole: {x: [1, 3, 255, 255], window: 255, tier: standard}
    227_by_35: {x: [2, 3, 227, 227], window: 35, tier: standard}
    227_by_100: {x: [2, 3, 227, 227], window: 100, tier: standard}
    127_by_35: {x: [1, 7, 127, 127], window: 35}
    127_by_100: {x: [1, 7, 127, 127], window: 100, tier: standard}
    410_by_35: {x: [1, 1, 410, 400], window: 35, tier: standard}
    410_by_100: {x: [1, 1, 410, 400], window: 100, tier: standard}
    410_by_255: {x: [1, 1, 410, 400], window: 255, tier: standard}
    410_whole: {x: [1, 1, 410, 400], window: [410, 400]}

defaults:
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: wide
    source: &tests
      - GPU_WidePooling2d_FP32.FloatTest_pooling2d_wide
      - GPU_WidePooling2d_FP16.HalfTest_pooling2d_wide
      - GPU_WidePooling2d_BFP16.BFloat16Test_pooling2d_wide
    matrix:
      op: [pooling, pooling_backward]
      mode: [max, avg, avg_include_padding]
      shape: {use: wide_windows}

  - name: wide_indices
    description: Apart from `wide`, so that a library without indices still has its maxima checked.
    tier: standard
    source: *tests
    op: pooling
    with: {mode: max, index: auto, index.dtype: uint32, index_mode: image}
    matrix:
      shape: {use: wide_windows}

  - name: driver_default
    description: The second command line, `--forw 0`, names no real option, so the driver runs its first configuration.
    source: *tests
    tier: standard
    with: {x: [1, 19, 1024, 2048], mode: max, window: 2, stride: 2, index_mode: window}
    matrix:
      direction:
        forward: {op: pooling, index: auto, index.dtype: uint8}
        backward: {op: pooling_backward}
