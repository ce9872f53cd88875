format: 1
sets:
  shapes:
    ordinary: {bn.x: [4, 32, 8, 8]}
    odd: {bn.x: [3, 5, 7, 9]}
  clips:
    relu: {}
    clipped_relu: {act.relu_upper_clip: 0.75}
    clamp: {act.relu_lower_clip: -0.5, act.relu_upper_clip: 1}

defaults:
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: forward_activation
    graph:
      bn: {}
      act: {op: pointwise, mode: relu_fwd, in_0: bn.y}
    matrix:
      pass:
        inference: {bn.op: batchnorm_inference}
        from_variance: {bn.op: batchnorm_inference_variance_ext}
        training: {bn.op: batchnorm, bn.mean: auto, bn.inv_variance: auto}
      shape: {use: shapes}
      activation: {use: clips}
    exclude: [{shape: odd, activation: [relu, clipped_relu]}]

  - name: training_with_running_statistics
    graph:
      bn:
        op: batchnorm
        x: [4, 32, 4, 4]
        mean: auto
        inv_variance: auto
        prev_running_mean: auto
        prev_running_variance: auto
        momentum: 0.3
        next_running_mean: auto
        next_running_variance: auto
      act: {op: pointwise, mode: relu_fwd, in_0: bn.y}

  - name: training_residual_relu
    graph:
      bn: {op: batchnorm, x: [4, 32, 4, 4], mean: auto, inv_variance: auto}
      residual: {op: pointwise, mode: add, in_0: bn.y}
      act: {op: pointwise, mode: relu_fwd, in_0: residual.out_0}

  - name: backward_activation
    description: The forward output is computed again, to tell where the activation passes the gradient.
    graph:
      bn: {op: batchnorm_inference}
      act: {op: pointwise, mode: relu_bwd, in_1: bn.y}
      grad: {op: batchnorm_backward, dy: act.out_0, x: bn.x, scale: bn.scale, mean: bn.mean, inv_variance: bn.inv_variance}
    matrix:
      shape: {use: shapes}
      activation: {use: clips}

  - name: other_ranks
    graph:
      bn: {op: batchnorm_inference}
      act: {op: pointwise, mode: relu_fwd, in_0: bn.y}
    matrix:
      layout: [channels_first, channels_last]
      bn.x: [[3, 8, 11], [2, 8, 3, 4, 5]]

  - name: invalid
    graph:
      bn: {op: batchnorm_inference, x: [2, 8, 4, 4]}
      act: {op: pointwise, mode: relu_fwd, in_0: bn.y}
    unhappy: [{name: output_one_short, with: {act.out_0: [2, 7, 4, 4]}, invalid: pointwise.broadcast}]
