# Calls that differ in layout alone, one after another. A cache whose key leaves it out gives the first one's kernel.
format: 1
defaults:
  tier: standard
  matrix:
    call:
      conv: {op: conv_fprop, x: [2, 16, 8, 8], w: [16, 16, 3, 3]}
      conv_dgrad: {op: conv_dgrad, x: [2, 16, 8, 8], w: [16, 16, 3, 3]}
      pooling: {op: pooling, mode: avg, x: [2, 16, 8, 8], window: 2}
      pooling_backward: {op: pooling_backward, mode: max, x: [2, 16, 8, 8], window: 2}
      global_pooling_backward: {op: pooling_backward, mode: max, x: [2, 16, 8, 8], window: 8}
      batchnorm: {op: batchnorm, x: [2, 16, 8, 8]}
      groupnorm: {op: groupnorm, x: [2, 16, 8, 8], groups: 4}
      softmax: {op: softmax, x: [2, 16, 8, 8], axis: 1}

cases:
  - {name: first, with: {layout: nchw}}
  - {name: last, with: {layout: nhwc}}
  - {name: other_layout, sequence: [first, last]}
