"""Running a module's machine code, in an emulator or as a process."""
