# The ways to run each norm, with and without the statistics that training saves.
format: 1
sets:
  batchnorm_passes:
    training:
      op: batchnorm
      mean: auto
      inv_variance: auto
      prev_running_mean: auto
      prev_running_variance: auto
      momentum: 0.1
      next_running_mean: auto
      next_running_variance: auto
    inference: {op: batchnorm_inference}
    from_variance: {op: batchnorm_inference_variance_ext}
    backward: &backward {op: batchnorm_backward, mean: auto, inv_variance: auto}
    backward_recomputed: &recomputed {op: batchnorm_backward}

  # Those that take sums over the batch.
  batchnorm_training_passes:
    training: {op: batchnorm, mean: auto, inv_variance: auto}
    backward: *backward
    backward_recomputed: *recomputed

  layernorm_passes:
    inference: {op: layernorm}
    training: {op: layernorm, forward_phase: training}
    backward: {op: layernorm_backward, mean: auto, inv_variance: auto}
    backward_recomputed: {op: layernorm_backward}

  rmsnorm_passes:
    inference: {op: rmsnorm}
    training: {op: rmsnorm, forward_phase: training}
    backward: {op: rmsnorm_backward}
