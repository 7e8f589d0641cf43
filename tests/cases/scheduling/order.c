int may_alias(int *a, int *b, int n) {
  int x = *b;
  *a = n;
  return x * n + a[1];
}

void scale(int *a, int *b, int *restrict c, int n) {
  a[0] = b[0] * n;
  a[7] = b[1] / n + c[0];
}

// The regions between the calls are equal.
void g(int, int, int);
void repeated(void) {
  g(1, 2, 3);
  g(1, 2, 3);
  g(1, 2, 3);
}

// The stores are equal.
void equal(volatile int *p, int *q, int n) {
  *p = n;
  *p = n;
  *p = n;
  *q = n * n;
}
