# The unhappy batchnorm tests of hipDNN's MIOpen provider, other than those of activations, which are in upstream/.
format: 1
cases:
  - name: types
    source: IntegrationGpuBatchnormUnhappyDataTypes
    op: batchnorm_inference
    with: {x: [1, 4, 8, 8]}
    unhappy:
      - {name: uint8, with: {dtype: uint8}, unsupported: [hipdnn]}
      - {name: fp16_scale_and_bias, with: {scale.dtype: fp16, bias.dtype: fp16}, unsupported: [hipdnn]}
      - {name: fp16_scale_fp32_bias, with: {scale.dtype: fp16}, unsupported: [hipdnn]}

  - name: layouts_1d
    source: IntegrationGpuBatchnormUnhappyLayouts
    op: batchnorm_inference
    with: {x: [2, 4, 8]}
    unhappy:
      - {name: reversed, with: {x.layout: lcn, y.layout: lcn}, unsupported: [hipdnn]}

  - name: layouts_2d
    source: IntegrationGpuBatchnormUnhappyLayouts
    op: batchnorm_inference
    with: {x: [2, 4, 8, 8]}
    unhappy:
      - {name: space_outermost, with: {x.layout: whnc, y.layout: whnc}, unsupported: [hipdnn]}
      - {name: reversed, with: {x.layout: whcn, y.layout: whcn}, unsupported: [hipdnn]}

  - name: shapes
    source: IntegrationGpuBatchnormTrainingUnhappySpatial
    op: batchnorm
    with: {x: [2, 4, 8, 8]}
    unhappy:
      - {name: one_value_a_channel, with: {x: [1, 4, 1, 1]}, invalid: batchnorm.count}
      - {name: no_batch, with: {x: [0, 4, 8, 8]}, invalid: tensor.empty}
      - {name: no_height, with: {x: [2, 4, 0, 8]}, invalid: tensor.empty}
      - {name: no_width, with: {x: [2, 4, 8, 0]}, invalid: tensor.empty}
      - {name: no_plane, with: {x: [2, 4, 0, 0]}, invalid: tensor.empty}
      - {name: no_batch_of_one_cell, with: {x: [0, 4, 1, 1]}, invalid: tensor.empty}

  - name: two_values_a_channel
    source: IntegrationGpuBatchnormTrainingUnhappySpatial
    description: Upstream expects this shape to fail. It is valid, and fails there only because no epsilon is set.
    op: batchnorm
    with: {x: [2, 4, 1]}
    unhappy:
      - {name: no_epsilon, with: {epsilon: null}, invalid: port.missing}
