# Axes of size 1, as in a first test or a minimal reproducer, and batches of none.
format: 1
defaults:
  tier: standard

cases:
  - name: ones
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, w: [1, 1, 3, 3], padding: 1}
        conv_dgrad: {op: conv_dgrad, w: [1, 1, 3, 3], padding: 1, stride: 2}
        conv_wgrad: {op: conv_wgrad, w: [1, 1, 3, 3], padding: 1}
        max_pooling: {op: pooling, mode: max, window: 3, padding: 1, index: auto}
        avg_pooling: {op: pooling, mode: avg, window: 3, stride: 2, padding: 1}
        pooling_backward: {op: pooling_backward, mode: max, window: 3, padding: 1}
        resample: {op: resample, mode: bilinear, coordinates: align_corners}
        batchnorm_inference: {op: batchnorm_inference_variance_ext}
        groupnorm: {op: groupnorm}
        softmax: {op: softmax}
        topk: {op: topk, k: 1}
        gather: {op: gather, indices: [3], axis: 3}
      x: [[1, 1, 1, 1], [1, 1, 1, 8], [1, 1, 8, 1], [8, 1, 1, 1], [1, 1, 5, 5]]

  - name: empty_batch
    matrix:
      problem:
        batchnorm_inference: {op: batchnorm_inference_variance_ext, x: &none [0, 8, 4, 4]}
        groupnorm: {op: groupnorm, x: *none, groups: 2}
        groupnorm_backward: {op: groupnorm_backward, x: *none, groups: 2}
        pooling_backward: {op: pooling_backward, mode: avg, x: *none, window: 2}
        resample: {op: resample, mode: nearest, x: *none}
        softmax_backward: {op: softmax_backward, x: *none}
        topk: {op: topk, x: *none, k: 2}
