# conda env create -f environment.yml, from a clone of this repository. Binder reads it too.
name: mirlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - llvm-tools=22
  - clang-22
  - lld=22
  - graphviz
  - pip
  - pip:
      - .[run]
