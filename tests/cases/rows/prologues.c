int g(int), h(int *), global;
int early(int n, int m) { return n < 0 ? -1 : g(m) + n; }
int local(int n) { if (n < 0) return -1; int x; return h(&x); }
int always(int n) { int x = g(n); return x ? g(x) + n : 0; }
int leaf(int *p, int n) { int s = 0; while (n--) s = s * 3 + *(volatile int *)p; return s; }
int tail(int n) { return n < 0 ? -1 : g(n); }
int bare(void) { return global ? g(1) + 1 : 0; }
long stacked(int n, long a, long b, long c, long d, long e, long f, long g, long h, long i) { return n ? *(volatile long *)a + i : 0; }
void *stack(int n) { return n < 0 ? 0 : (*(volatile int *)&global = 1, __builtin_frame_address(0)); }
