# For the classes that these cross: opmatrix coverage cases/rope --traits
format: 1
cases:
  - {name: rope, op: rope, cover: pairs}
  - {name: rope_backward, op: rope_backward, cover: pairs}
