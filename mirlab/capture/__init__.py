"""Running a `Compile`, and turning what LLVM prints into histories."""
