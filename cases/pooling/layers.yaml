# The windows that networks really have, and libraries a kernel for, on images that they do and do not divide.
format: 1
cases:
  - name: common_windows
    tier: standard
    matrix:
      op: [pooling, pooling_backward]
      storage: {fp32: {dtype: fp32}, fp16_last: {dtype: fp16, layout: nhwc}}
      mode: [max, avg]
      window:
        halving: {window: 2, stride: 2}
        overlapping: {window: 3, stride: 2}
        same_size: {window: 3, stride: 1, padding: 1}
      x: [[2, 32, 13, 13], [2, 32, 14, 14]]
