# Channel counts and image sizes at which norms, pooling and resizing take another kernel, or more than one block.
format: 1
defaults:
  tier: standard
  matrix:
    form:
      fp32_nchw: {dtype: fp32, layout: nchw}
      fp32_nhwc: {dtype: fp32, layout: nhwc}
      fp16_nhwc: {dtype: fp16, layout: nhwc}
      bf16_nchw: {dtype: bf16, layout: nchw}

cases:
  - name: sizes
    matrix:
      pass:
        batchnorm: {op: batchnorm, mean: auto, inv_variance: auto}
        batchnorm_backward: {op: batchnorm_backward, mean: auto, inv_variance: auto}
        batchnorm_inference: {op: batchnorm_inference}
        groupnorm: {op: groupnorm, groups: 32}
        groupnorm_backward: {op: groupnorm_backward, groups: 32, mean: auto, inv_variance: auto}
        max_pooling: {op: pooling, mode: max, window: 3, stride: 2, padding: 1}
        max_pooling_backward: {op: pooling_backward, mode: max, window: 3, stride: 2, padding: 1}
        avg_pooling_backward: {op: pooling_backward, mode: avg, window: 2, stride: 2}
        resample: {op: resample, mode: bilinear}
      x: [[2, 32, 32, 32], [1, 32, 64, 64], [32, 64, 4, 4], [2, 128, 14, 14], [2, 320, 8, 8], [2, 1056, 3, 3],
          [2, 2048, 2, 2]]

  - name: windows
    matrix:
      op: [pooling, pooling_backward]
      window:
        max_5: {mode: max, x: [2, 16, 20, 20], window: 5, padding: 2}
        max_13: {mode: max, x: [1, 8, 20, 20], window: 13, padding: 6}
        max_16: {mode: max, x: [1, 8, 32, 32], window: 16, stride: 16}
        avg_7: {mode: avg, x: [2, 64, 7, 7], window: 7}
        avg_8: {mode: avg, x: [2, 16, 32, 32], window: 8, stride: 8}
