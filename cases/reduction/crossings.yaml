# For the classes that these cross: opmatrix coverage cases/reduction --traits
format: 1
cases:
  - {name: reduction, op: reduction, cover: pairs}
