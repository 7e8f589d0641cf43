void f(float *p, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) p[i] *= 3;
}
