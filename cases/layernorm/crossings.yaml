# For the classes that these cross: opmatrix coverage cases/layernorm --traits
format: 1
cases:
  - {name: layernorm, op: layernorm, cover: pairs}
  - {name: layernorm_backward, op: layernorm_backward, cover: pairs}
