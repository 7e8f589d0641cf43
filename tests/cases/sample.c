int report(int);

int sum(const int *a, int n) {
  int s = 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < n; i++)
    s += a[i] > 0 ? a[i] : report(s);
  return s;
}

static __attribute__((noinline)) double scale(double x, int k) { return x * 1.5 + k; }

int dispatch(int op, int x) {
  switch (op) {
  case 1: return report(x) + 1;
  case 2: return x * 3;
  case 3: return scale(x, op);
  case 4: return x ^ 7;
  case 5: return report(-x) - x;
  }
  return 0;
}
