int g(int), h(int *), global;
int early(int n, int m) { return n < 0 ? -1 : g(m) + n; }
int local(int n) { if (n < 0) return -1; int x; return h(&x); }
int always(int n) { int x = g(n); return x ? g(x) + n : 0; }
int leaf(int *p, int n) { int s = 0; while (n--) s = s * 3 + *(volatile int *)p; return s; }
int tail(int n) { return n < 0 ? -1 : g(n); }
int bare(void) { return global ? g(1) + 1 : 0; }
