// Code that passes move, merge and lay out.
void note(long), fill(long *);
long total, count;
long late_frame(long *p, long n) { if (n < 5) return 0; note(n); note(*p); return 1; }
long on_stack(long n) { long a[4]; a[n & 3] = n; fill(a); return a[1]; }
long sunk(long a, long b, long *p) { long t = a * b + 77; *p = a; if (b > 9) { note(t); return 3; } return 5; }
long scale(long *p, int *q, long rows, long n) {
  long s = 0;
  for (long r = 0; r < rows; r++)
#pragma clang loop unroll(disable) vectorize(disable)
    for (long i = 0; i < n; i++) { s += (p[i] ^ 0x123456789abc) * q[3 * i + r]; note(s); }
  return s;
}
void same_tails(long a, long *p) {
  if (a > 3) { note(a); p[1] = 5; fill(p); total = 1; fill(p); count = 2; }
  else { fill(p + 2); p[2] = 9; note(8); total = 1; fill(p); count = 2; }
  note(4); p[3] = 0;
}
long again(long a, long *p) { p[0] = 0x123456789abc; if (a) { note(a); p[4] = 0x123456789abc; total = a; } return count + total; }
long crowded(volatile long *p, long n) {
  long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7];
  while (n--) { if (p[8]) note(a); p[9] = a + b; p[10] = c ^ d; p[11] = e * f; a += g; }
  return a + b + c + d + e + f + g + h;
}
long swapped(long a, long b, long n) { while (n--) { long t = a; a = b; b = t ^ n; note(a); } return a; }
