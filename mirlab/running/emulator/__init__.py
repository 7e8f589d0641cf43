"""Running a module's machine code: an assembler and a linker make an image of it, and Unicorn executes that."""
