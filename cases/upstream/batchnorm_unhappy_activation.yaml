# AMD's IntegrationGpuBatchnormUnhappyActivation.cpp: the activations that hipDNN's MIOpen provider fuses with batchnorm.
format: 1
cases:
  - name: inference_then_activation
    source: IntegrationGpuBatchnormUnhappyActivation.AcceptsReluForwardFusion
    graph:
      bn: {op: batchnorm_inference, x: [2, 4, 8, 8]}
      act: {op: pointwise, in_0: bn.y, mode: relu_fwd}
    unhappy:
      - name: sigmoid
        source: IntegrationGpuBatchnormUnhappyActivation.RejectsUnsupportedActivations/SigmoidFwd
        with: {act.mode: sigmoid_fwd}
        unsupported: [hipdnn]
      - name: tanh
        source: IntegrationGpuBatchnormUnhappyActivation.RejectsUnsupportedActivations/TanhFwd
        with: {act.mode: tanh_fwd}
        unsupported: [hipdnn]
      - name: leaky_relu
        source: IntegrationGpuBatchnormUnhappyActivation.RejectsUnsupportedActivations/LeakyReluFwd
        with: {act.relu_lower_clip_slope: 0.01}
        unsupported: [hipdnn]

  - name: backward_alone
    description: The control of backward_then_relu.
    op: batchnorm_backward
    with: {x: [2, 4, 8, 8]}

  - name: backward_then_relu
    source: IntegrationGpuBatchnormUnhappyActivation.RejectsUnsupportedActivations/ReluFwdInBackward
    graph:
      bn: {op: batchnorm_backward, x: [2, 4, 8, 8]}
      act: {op: pointwise, in_0: bn.dx, mode: relu_fwd}
    unsupported: [hipdnn]
    control: backward_alone

  - name: backward_then_sigmoid_gradient
    graph:
      bn: {op: batchnorm_backward, x: [2, 4, 8, 8]}
      act: {op: pointwise, in_0: bn.dx, in_1: [2, 4, 8, 8], mode: sigmoid_bwd}
    unhappy:
      - name: one_input
        source: IntegrationGpuBatchnormUnhappyActivation.RejectsUnsupportedActivations/SigmoidBwd
        description: Upstream lists this as unsupported, but its graph gives one input to a mode that takes two.
        with: {act.in_1: null}
        invalid: pointwise.arity
