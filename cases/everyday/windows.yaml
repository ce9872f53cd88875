# The less common windows of convolution and pooling, and odd counts, in each rank, direction and type.
format: 1
defaults:
  tier: standard
  matrix:
    op: [conv_fprop, conv_dgrad, conv_wgrad]
    dtype: [fp32, fp16, bf16]

cases:
  - name: padded_at_one_end
    description: Keeping the size with an even filter, or with a stride, pads the end more than the start.
    matrix:
      layer:
        line_2: {x: [2, 16, 128], w: [16, 16, 2], post_padding: 1}
        causal_dilated: {x: [2, 16, 128], w: [16, 16, 3], dilation: 4, pre_padding: 8}
        2x2: {x: [2, 16, 16, 16], w: [16, 16, 2, 2], post_padding: 1}
        4x4: {x: [2, 16, 16, 16], w: [16, 16, 4, 4], pre_padding: 1, post_padding: 2}
        depthwise_strided: {x: [2, 32, 16, 16], w: [32, 1, 3, 3], stride: 2, post_padding: 1}
        causal_volume: {x: [1, 8, 4, 8, 8], w: [8, 8, 3, 3, 3], pre_padding: [2, 1, 1], post_padding: [0, 1, 1]}

  - name: padded_point
    with: {padding: 1}
    matrix:
      layer:
        line: {x: [8, 32, 64], w: [32, 32, 1]}
        image: {x: [8, 32, 16, 16], w: [32, 32, 1, 1]}
        volume: {x: [2, 16, 4, 8, 8], w: [16, 16, 1, 1, 1]}

  - name: strided_and_dilated
    with: {stride: 2, dilation: 2, padding: 1}
    matrix:
      layer:
        even_line: {x: [2, 16, 512], w: [16, 16, 3]}
        odd_line: {x: [2, 16, 513], w: [16, 16, 3]}
        depthwise: {x: [2, 32, 17, 17], w: [32, 1, 3, 3]}
        volume: {x: [2, 8, 9, 9, 9], w: [8, 8, 3, 3, 3]}

  - name: patches
    description: Embeddings have many wide filters on few channels, and their patches may overlap or leave gaps.
    matrix:
      layer:
        spectrogram: {x: [1, 1, 128, 64], w: [384, 1, 16, 16], stride: 10}
        overlapping: {x: [2, 3, 64, 64], w: [64, 3, 7, 7], stride: 4, padding: 3}
        32x32: {x: [1, 3, 64, 96], w: [96, 3, 32, 32], stride: 32}
        with_gaps: {x: [2, 8, 32, 32], w: [32, 8, 2, 2], stride: 4}

  - name: odd_counts
    description: A batch or a count of filters that ends within a tile.
    matrix:
      layer:
        lines: {x: [67, 8, 32], w: [16, 8, 3], padding: 1}
        images: {x: [67, 8, 8, 8], w: [16, 8, 3, 3], padding: 1}
        volumes: {x: [67, 4, 4, 4, 4], w: [8, 4, 3, 3, 3], padding: 1}
        filters_on_a_photograph: {x: [1, 3, 129, 129], w: [33, 3, 3, 3], stride: 2, padding: 1}
        filters_of_one_tap: {x: [2, 32, 17, 17], w: [255, 32, 1, 1]}
        channels: {x: [2, 35, 16, 16], w: [32, 35, 3, 3], padding: 1}

  - name: pooling_along_some_axes
    matrix:
      op: [pooling, pooling_backward]
      dtype: [fp32, bf16]
      mode: [max, avg]
      window:
        height: {x: [2, 8, 16, 16], window: [2, 1], stride: [2, 1]}
        width: {x: [2, 8, 16, 16], window: [1, 2], stride: [1, 2]}
        whole_rows: {x: [2, 8, 16, 16], window: [1, 16]}
        frames: {x: [2, 4, 8, 8, 8], window: [2, 1, 1], stride: [2, 1, 1]}
        planes: {x: [2, 4, 8, 8, 8], window: [1, 2, 2], stride: [1, 2, 2]}
        rows_of_a_volume: {x: [2, 4, 8, 8, 8], window: [1, 1, 2], stride: [1, 1, 2]}
