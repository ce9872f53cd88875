# Libraries choose a product's tiles, and often another algorithm, by its sizes.
format: 1
defaults:
  tier: standard
  matrix:
    dtype: [bf16, fp32, fp16]

sets:
  orders:
    b_by_columns: {b.layout: channels_last}
    b_by_rows: {b.layout: channels_first}

  conv_passes:
    fprop_nhwc: {op: conv_fprop, layout: nhwc}
    dgrad_nchw: {op: conv_dgrad, layout: nchw}
    wgrad_nhwc: {op: conv_wgrad, layout: nhwc}
    fprop_nchw: {op: conv_fprop, layout: nchw}
    dgrad_nhwc: {op: conv_dgrad, layout: nhwc}
    wgrad_nchw: {op: conv_wgrad, layout: nchw}

cases:
  - name: rows
    description: Up to 16 rows, as in decoding, have kernels of their own.
    op: matmul
    with: {b: [1, 256, 136]}
    matrix:
      order: {use: orders}
      a: [[1, 2, 256], [1, 3, 256], [1, 4, 256], [1, 5, 256], [1, 8, 256], [1, 9, 256], [1, 16, 256], [1, 192, 256],
          [1, 255, 256], [1, 256, 256], [1, 257, 256], [1, 512, 256], [1, 1025, 256]]

  - name: columns
    op: matmul
    with: {a: [1, 24, 128]}
    matrix:
      order: {use: orders}
      b: [[1, 128, 2], [1, 128, 4], [1, 128, 8], [1, 128, 96], [1, 128, 129], [1, 128, 192], [1, 128, 255],
          [1, 128, 256], [1, 128, 513], [1, 128, 1024]]

  - name: depth
    op: matmul
    matrix:
      order: {use: orders}
      depth:
        "2": {a: [1, 72, 2], b: [1, 2, 72]}
        "4": {a: [1, 72, 4], b: [1, 4, 72]}
        "8": {a: [1, 72, 8], b: [1, 8, 72]}
        "96": {a: [1, 72, 96], b: [1, 96, 72]}
        "129": {a: [1, 72, 129], b: [1, 129, 72]}
        "192": {a: [1, 72, 192], b: [1, 192, 72]}
        "512": {a: [1, 72, 512], b: [1, 512, 72]}
        "1023": {a: [1, 8, 1023], b: [1, 1023, 72]}
        "2048": {a: [1, 1, 2048], b: [1, 2048, 72]}
        "8192": {a: [1, 16, 8192], b: [1, 8192, 16]}

  - name: conv
    combine: pairs
    matrix:
      pass: {use: conv_passes}
      problem:
        channels_4: {x: [2, 4, 14, 14], w: [32, 4, 3, 3], padding: 1}
        channels_48: {x: [2, 48, 7, 7], w: [96, 48, 3, 3], padding: 1}
        channels_63: {x: [2, 63, 7, 7], w: [65, 63, 3, 3], padding: 1}
        channels_64: {x: [2, 64, 8, 8], w: [64, 64, 3, 3], padding: 1}
        channels_128: {x: [2, 128, 8, 8], w: [256, 128, 3, 3], padding: 1, stride: 2}
        channels_129: {x: [2, 129, 7, 7], w: [127, 129, 1, 1]}
        channels_320: {x: [1, 320, 8, 8], w: [4, 320, 3, 3], padding: 1}
        channels_1024: {x: [2, 1024, 4, 4], w: [72, 1024, 1, 1]}
        batch_16: {x: [16, 16, 7, 7], w: [32, 16, 3, 3], padding: 1}
        batch_33: {x: [33, 32, 5, 5], w: [32, 32, 3, 3], padding: 1}
        batch_128: {x: [128, 16, 4, 4], w: [16, 16, 3, 3], padding: 1}
        batch_257: {x: [257, 8, 4, 4], w: [16, 8, 1, 1]}
        image_32: {x: [2, 8, 32, 32], w: [16, 8, 3, 3], padding: 1}
        image_65: {x: [1, 8, 65, 65], w: [8, 8, 3, 3], padding: 1, stride: 2}
        image_128: {x: [1, 4, 128, 128], w: [8, 4, 3, 3], padding: 1}
        filter_4: {x: [2, 16, 16, 16], w: [32, 16, 4, 4], padding: 1, stride: 2}
        filter_7: {x: [2, 8, 14, 14], w: [16, 8, 7, 7], padding: 3}
        filter_11: {x: [2, 3, 35, 35], w: [16, 3, 11, 11], padding: 2, stride: 4}
        filter_1x7: {x: [2, 16, 17, 17], w: [16, 16, 1, 7], padding: [0, 3]}
        patches_14: {x: [2, 3, 28, 42], w: [64, 3, 14, 14], stride: 14}
        patches_16: {x: [2, 3, 32, 48], w: [64, 3, 16, 16], stride: 16}
        dilation_6: {x: [2, 16, 17, 17], w: [16, 16, 3, 3], padding: 6, dilation: 6}
        depthwise_3: {x: [8, 64, 14, 14], w: [64, 1, 3, 3], padding: 1}
        depthwise_5: {x: [2, 72, 14, 14], w: [72, 1, 5, 5], padding: 2, stride: 2}
        depthwise_7: {x: [2, 96, 14, 14], w: [96, 1, 7, 7], padding: 3}
        depthwise_31: {x: [1, 8, 16, 32], w: [8, 1, 31, 31], padding: 15}
        depthwise_line_4: {x: [2, 64, 1, 130], w: [64, 1, 1, 4], padding: [0, 3]}
        groups_of_4: {x: [2, 128, 7, 7], w: [128, 4, 3, 3], padding: 1}
        groups_of_8: {x: [2, 256, 7, 7], w: [256, 8, 3, 3], padding: 1, stride: 2}

  - name: experts
    matrix:
      op: [moe_grouped_matmul, moe_grouped_matmul_backward]
      problem:
        "16": {token: [1, 256, 128], weight: [16, 128, 128]}
        "60": {token: [1, 130, 64], weight: [60, 64, 40]}
        "128": {token: [1, 70, 32], weight: [128, 32, 32]}
        "257": {token: [1, 520, 16], weight: [257, 16, 16]}
