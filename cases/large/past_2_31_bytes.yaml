# Tensors without gaps of between 2^31 and 2^32 bytes, where only a signed offset in bytes wraps.
format: 1
cases:
  - name: between_the_limits
    tier: full
    matrix:
      problem:
        video_decoder: {op: conv_fprop, dtype: bf16, x: [1, 16, 260, 512, 512], w: [16, 16, 1, 3, 3], padding: [0, 1, 1]}
        row_sums: {op: reduction, mode: add, in: [1, 133120, 4096], out: [1, 133120, 1]}
        column_maxima: {op: reduction, mode: max, in: [1, 4160, 131072], out: [1, 1, 131072]}
        topk: {op: topk, x: [8320, 128256], k: 20}
        softmax: {op: softmax, x: [4224, 128256]}
