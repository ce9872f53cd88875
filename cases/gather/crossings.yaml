# For the classes that these cross: opmatrix coverage cases/gather --traits
format: 1
cases:
  - {name: gather, op: gather, cover: pairs}
  - {name: scatter_add, op: scatter_add, cover: pairs}
