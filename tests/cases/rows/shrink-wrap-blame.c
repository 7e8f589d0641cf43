int g(int);
int f(int n, int m) {
  if (n < 0) return -1;
  return g(m) + n;
}
