# Libraries have kernels of their own for each shape of filter, and for extreme counts of channels.
format: 1
defaults:
  tier: standard
  matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad]}

cases:
  - name: along_some_axes
    description: Factored convolutions, as in video networks and Inception, have a filter of 1 on the other axes.
    matrix:
      dtype: [fp32, fp16]
      filter:
        depth: {x: [1, 16, 5, 7, 13], w: [8, 16, 3, 1, 1], padding: [1, 0, 0]}
        plane: {x: [1, 16, 5, 7, 13], w: [8, 16, 1, 3, 3], padding: [0, 1, 1]}
        height: {x: [2, 16, 17, 17], w: [8, 16, 7, 1], padding: [3, 0]}
        width: {x: [2, 16, 17, 17], w: [8, 16, 1, 7], padding: [0, 3]}

  - name: one_tap
    description: A filter of one tap becomes a plain matrix product, which is wrong with padding or a stride.
    with: {w: [8, 4, 1, 1]}
    matrix:
      dtype: [fp32, fp16]
      window:
        padding_1: {x: [2, 4, 6, 6], padding: 1}
        padding_2: {x: [2, 4, 6, 6], padding: 2}
        padded_and_strided: {x: [2, 4, 6, 6], padding: 1, stride: 2}
        one_output_cell: {x: [2, 4, 2, 2], stride: 2}

  - name: remainders
    description: Stems have few channels, wide filters and long strides, and may stop short of the padding or the edge.
    with: {x: [1, 9, 32, 32], padding: 1}
    matrix:
      filter: {four: {w: [3, 9, 4, 4]}, five: {w: [3, 9, 5, 5]}, seven: {w: [3, 9, 7, 7]}}
      stride: [2, 3, 4]

  - name: depthwise_lines
    with: {x: [2, 16, 100]}
    matrix:
      dtype: [fp32, bf16]
      filter:
        three: {w: [16, 1, 3], padding: 1}
        three_dilated: {w: [16, 1, 3], dilation: 8, padding: 8}
        conformer: {w: [16, 1, 31], padding: 15}

  - name: channels_past_65535
    matrix:
      dtype: [fp32, fp16]
      channels:
        output: {x: [1, 2, 3, 3], w: [65544, 2, 3, 3], padding: [0, 1]}
        input: {x: [1, 65544, 3, 3], w: [2, 65544, 1, 1]}
