# Alpha and beta have a type of their own, which differs with that of the tensors.
format: 1
cases:
  - name: blended
    tier: standard
    with: {dtype: fp64, compute_dtype: fp64}
    matrix:
      blend: {scaled: {alpha: -0.5}, both: {alpha: 1.5, beta: -2}}
      problem:
        tiles: {op: matmul, a: [64, 64], b: [64, 64]}
        tails: {op: matmul, a: [3, 17, 40], b: [3, 40, 23]}
        conv: {op: conv_fprop, x: [2, 16, 9, 9], w: [16, 16, 3, 3], padding: 1}
        softmax: {op: softmax, x: [3, 5, 4, 4], axis: 1}
