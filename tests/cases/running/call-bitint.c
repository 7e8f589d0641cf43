_BitInt(37) f(void) { return -2; }
