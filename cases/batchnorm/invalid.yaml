format: 1
defaults:
  matrix:
    op: [batchnorm, batchnorm_inference, batchnorm_inference_variance_ext, batchnorm_backward]

cases:
  - name: 1d
    with: {x: [2, 8, 16]}
    matrix: {dtype: [fp32, fp16, bf16], layout: [ncl, nlc]}
    unhappy: [{name: output_one_short, with: {y: [2, 8, 15]}, invalid: norm.shape}]

  - name: 2d
    with: {x: [2, 8, 4, 4]}
    matrix: {dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy: [{name: scale_one_short, with: {scale: [1, 7, 1, 1]}, invalid: batchnorm.channels}]

  - name: 3d
    with: {x: [2, 8, 4, 4, 4]}
    matrix: {dtype: [fp32, fp16, bf16], layout: [ncdhw, ndhwc]}
    unhappy: [{name: output_channels_one_short, with: {y: [2, 7, 4, 4, 4]}, invalid: norm.shape}]

  - name: rules
    with: {x: [2, 8, 4, 4]}
    unhappy:
      - {name: no_scale, with: {scale: null}, invalid: port.missing}
      - {name: no_channel_axis, with: {x: [16]}, invalid: batchnorm.rank}
      - {name: output_of_another_batch, with: {y: [1, 8, 4, 4]}, invalid: norm.shape}
      - {name: scale_for_each_sample, with: {scale: [2, 8, 1, 1]}, invalid: batchnorm.channels}

  - name: statistics
    with: {x: [2, 8, 4, 4], mean: auto, inv_variance: auto}
    matrix: {op: [batchnorm, batchnorm_backward]}
    unhappy:
      - {name: one_value_a_channel, with: {x: [1, 8, 1, 1]}, invalid: batchnorm.count}
      - {name: mean_alone, with: {inv_variance: null}, invalid: norm.saved_pair}
      - {name: inv_variance_alone, with: {mean: null}, invalid: norm.saved_pair}
      - {name: mean_one_short, with: {mean: [1, 7, 1, 1]}, invalid: batchnorm.channels}

  - name: running_statistics
    op: batchnorm
    with:
      x: [2, 8, 4, 4]
      prev_running_mean: auto
      prev_running_variance: auto
      momentum: 0.1
      next_running_mean: auto
      next_running_variance: auto
    unhappy:
      - {name: mean_alone, with: {prev_running_variance: null, next_running_variance: null}, invalid: batchnorm.running}
      - {name: two_epsilons, with: {epsilon: [2]}, invalid: scalar.shape}
