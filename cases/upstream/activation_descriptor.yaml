# AMD's TestMiopenActivationDescriptor.cpp: the activation descriptor that each pointwise mode becomes.
format: 1
cases:
  - name: relu
    source: TestMiopenActivationDescriptor.CreatesStandardRelu
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: relu_fwd}
    until: validate
    check: {descriptor.mode: relu, descriptor.alpha: 0, descriptor.beta: 0, descriptor.gamma: 0}

  - name: relu_gradient
    source: TestMiopenActivationDescriptor.CreatesStandardReluBwd
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: relu_bwd}
    until: validate
    check: {descriptor.mode: relu}

  - name: clipped_relu
    source: TestMiopenActivationDescriptor.CreatesClippedRelu
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: relu_fwd, relu_upper_clip: 6}
    until: validate
    check: {descriptor.mode: clipped_relu, descriptor.alpha: 6}

  - name: leaky_relu
    source: TestMiopenActivationDescriptor.CreatesLeakyRelu
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: relu_bwd, relu_lower_clip_slope: 0.01}
    until: validate
    check: {descriptor.mode: leaky_relu, descriptor.alpha: 0.01}

  - name: clamp
    source: TestMiopenActivationDescriptor.CreatesClamp
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: relu_fwd, relu_lower_clip: 1, relu_upper_clip: 6}
    until: validate
    check: {descriptor.mode: clamp, descriptor.alpha: 1, descriptor.beta: 6}

  - name: both_clips_mean_clamp
    source: TestMiopenActivationDescriptor.ClampTakesPrecedenceOverClippedRelu
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: relu_bwd, relu_lower_clip: -1, relu_upper_clip: 6}
    until: validate
    check: {descriptor.mode: clamp, descriptor.alpha: -1, descriptor.beta: 6}

  - name: upper_clip_alone_is_no_clamp
    source: TestMiopenActivationDescriptor.UpperClipWithoutLowerUsesClippedRelu
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: relu_fwd, relu_lower_clip: null, relu_upper_clip: 6}
    until: validate
    check: {descriptor.mode: clipped_relu, descriptor.alpha: 6}

  - name: sigmoid
    source: TestMiopenActivationDescriptor.CreatesSigmoidFwd
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: sigmoid_fwd}
    until: validate
    check: {descriptor.mode: sigmoid}

  - name: sigmoid_gradient
    source: TestMiopenActivationDescriptor.CreatesSigmoidBwd
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: sigmoid_bwd}
    until: validate
    check: {descriptor.mode: sigmoid}

  - name: tanh
    source: TestMiopenActivationDescriptor.CreatesTanhFwd
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: tanh_fwd}
    until: validate
    check: {descriptor.mode: tanh, descriptor.alpha: 1, descriptor.beta: 1}

  - name: tanh_gradient
    source: TestMiopenActivationDescriptor.CreatesTanhBwd
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: tanh_bwd}
    until: validate
    check: {descriptor.mode: tanh}

  - name: elu_with_alpha
    source: TestMiopenActivationDescriptor.CreatesEluWithCustomAlpha
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: elu_fwd, elu_alpha: 2}
    until: validate
    check: {descriptor.mode: elu, descriptor.alpha: 2}

  - name: elu_gradient
    source: TestMiopenActivationDescriptor.CreatesEluWithDefaultAlpha
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: elu_bwd}
    until: validate
    check: {descriptor.mode: elu, descriptor.alpha: 1}

  - name: softplus
    source: TestMiopenActivationDescriptor.CreatesSoftplusFwdWithoutBeta
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: softplus_fwd}
    until: validate
    check: {descriptor.mode: softplus}

  - name: softplus_gradient
    source: TestMiopenActivationDescriptor.CreatesSoftplusBwdWithoutBeta
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: softplus_bwd}
    until: validate
    check: {descriptor.mode: softplus}

  - name: softplus_with_beta_one
    source: TestMiopenActivationDescriptor.CreatesSoftplusWithBetaOne
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: softplus_fwd, softplus_beta: 1}
    until: validate
    check: {descriptor.mode: softplus}

  - name: abs
    source: TestMiopenActivationDescriptor.CreatesAbs
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: abs}
    until: validate
    check: {descriptor.mode: abs}

  - name: identity
    source: TestMiopenActivationDescriptor.CreatesIdentity
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: identity}
    until: validate
    check: {descriptor.mode: identity}

  - name: softplus_gradient_beta
    op: pointwise
    with: {in_0: [2, 4, 8, 8], mode: softplus_bwd, softplus_beta: 1}
    unhappy:
      - name: two
        source: TestMiopenActivationDescriptor.ThrowsOnSoftplusWithInvalidBeta
        with: {softplus_beta: 2}
        unsupported: [hipdnn]

  - name: fused_activation
    description: The provider can run a lone add without a descriptor, so here it stands where only an activation may.
    graph:
      bn: {op: batchnorm_inference, x: [2, 4, 8, 8]}
      act: {op: pointwise, in_0: bn.y, mode: relu_fwd}
    unhappy:
      - name: add
        source: TestMiopenActivationDescriptor.ThrowsOnUnsupportedMode
        with: {act.mode: add}
        unsupported: [hipdnn]

  - name: numbers
    description: Runs each activation that is mapped above.
    op: pointwise
    with: {in_0: [2, 4, 8, 8]}
    matrix:
      dtype: [fp32, fp16, bf16]
      activation:
        relu: {mode: relu_fwd}
        relu_gradient: {mode: relu_bwd}
        clipped_relu: {mode: relu_fwd, relu_upper_clip: 6}
        leaky_relu_gradient: {mode: relu_bwd, relu_lower_clip_slope: 0.01}
        clamp: {mode: relu_fwd, relu_lower_clip: 1, relu_upper_clip: 6}
        clamp_gradient: {mode: relu_bwd, relu_lower_clip: -1, relu_upper_clip: 6}
        sigmoid: {mode: sigmoid_fwd}
        sigmoid_gradient: {mode: sigmoid_bwd}
        tanh: {mode: tanh_fwd}
        tanh_gradient: {mode: tanh_bwd}
        elu_with_alpha: {mode: elu_fwd, elu_alpha: 2}
        elu_gradient: {mode: elu_bwd}
        softplus: {mode: softplus_fwd}
        softplus_gradient: {mode: softplus_bwd}
        softplus_with_beta_one: {mode: softplus_fwd, softplus_beta: 1}
        abs: {mode: abs}
        identity: {mode: identity}
