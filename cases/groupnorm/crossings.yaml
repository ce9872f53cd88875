# For the classes that these cross: opmatrix coverage cases/groupnorm --traits
format: 1
cases:
  - {name: groupnorm, op: groupnorm, cover: pairs}
  - {name: groupnorm_backward, op: groupnorm_backward, cover: pairs}
