format: 1
defaults:
  with: {op: pooling, mode: max, index: auto}
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [channels_first, channels_last]
    index_mode: [image, window]

cases:
  - name: positions
    tier: standard
    matrix:
      shape:
        2x2_stride_2: {x: [2, 16, 8, 8], window: 2, stride: 2}
        per_axis: {x: [2, 5, 7, 9], window: [3, 4], stride: [2, 1], padding: [1, 2]}
        dilated_ceil: {x: [2, 3, 8, 9], window: 3, stride: [2, 3], padding: 1, dilation: 2, ceil_mode: true}
        1d: {x: [2, 8, 18], window: 3, stride: 2, padding: 1}
        3d: {x: [2, 3, 5, 6, 7], window: [2, 3, 2], stride: [1, 2, 3]}

  - name: fills_its_type
    description: The last position is the largest that the index can hold, or past what a narrower type could.
    with: {x.fill: {at: [[-1, 9]]}, layout: nchw}
    matrix:
      index_type:
        int8: {x: [2, 3, 8, 16], window: [8, 16], index.dtype: int8}
        uint8: {x: [2, 3, 16, 16], window: 16, index.dtype: uint8}
        uint16: {x: [1, 2, 48, 48], window: 48, index.dtype: uint16}
        int32: {x: [1, 1, 258, 258], window: 258, index.dtype: int32}
        int64: {x: [2, 3, 20, 20], window: 18, stride: 2, index.dtype: int64}

  - name: no_clear_winner
    description: A search that starts from a number and wants a larger one never sets the index.
    with: {x: [2, 8, 6, 6], window: 3, stride: 2, padding: 1, index_mode: image}
    matrix:
      values:
        negative: {x.fill: {uniform: [-9, -1]}}
        minus_inf: {x.fill: {constant: -inf}}
        ties: {x.fill: {values: [0, 1, 1, 0, 1]}}
        nan: {x.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
