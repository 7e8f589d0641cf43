void use(void *);
int ext(int);

int dot(const int *a, int n, const int *k) {
  int s = 0;
  for (int i = 0; i < n; i++)
    s += a[i] * *k;
  return s;
}

void fill(int *a, int n, const int *k, float *f) {
  for (int i = 0; i < n; i++) {
    a[i] = *k;
    if (a[i + 5])
      f[i] *= 3.25f;
  }
}

int busy(int x, int b, int c, int d, int e, int f, int g, int h) {
  char tag[3];
  use(tag);
  if (x > 9) {
    char line[40];
    use(line);
  } else {
    long sums[9];
    use(sums);
  }
  int s = 0;
  for (int i = 0; i < x; i++)
    s += ext(i) * b + ext(c) * d + ext(e) * f + ext(h) * g;
  return s;
}
