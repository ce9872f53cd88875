# For the classes that these cross: opmatrix coverage cases/rmsnorm --traits
format: 1
cases:
  - {name: rmsnorm, op: rmsnorm, cover: pairs}
  - {name: rmsnorm_backward, op: rmsnorm_backward, cover: pairs}
