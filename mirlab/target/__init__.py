"""Facts about registers and opcodes, loaded from targets/."""
