// Loads and stores for AArch64 to pair, and code to outline.
void note(long, long, long, long);
long loads(long *p) { return p[0] * p[1]; }
long aliased(long *p, long *q) { long a = p[0]; *q = a; return p[1]; }
void across_call(long *p, long a) { p[0] = a; note(1, 2, 3, 4); p[1] = a; }
long chase(long **p) { return *(long *)(*p)[2]; }
void odd(char *p, long a, long b) { *(long *)(p + 1) = a; *(long *)(p + 9) = b; }
void repeats(long *p) { note(1, 2, 3, 4); *p = 1; note(1, 2, 3, 4); *p = 2; note(1, 2, 3, 4); *p = 3; }
