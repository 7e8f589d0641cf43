int fine(int a) { return a; }
void broken(int a) { __asm__ volatile("# needs a constant" : : "i"(a)); }
