void tick(void);
void keep(volatile long *p) {
  long a = *p, b = *p, c = *p, d = *p, e = *p, f = *p, g = *p, h = *p, i = *p, j = *p, k = *p, l = *p, m = *p;
  tick();
  *p = a; *p = b; *p = c; *p = d; *p = e; *p = f; *p = g; *p = h; *p = i; *p = j; *p = k; *p = l; *p = m;
}
