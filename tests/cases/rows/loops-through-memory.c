void f(volatile double *s, long n) {
  for (long i = 0; i < n; i++) *s = *s * 3.0 + 1.0;
}
