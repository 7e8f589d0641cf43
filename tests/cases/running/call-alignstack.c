struct pair { _Alignas(16) double a; double b; };
double f(double a, double b, double c, double d, double e, double g, double h, double i, double j, struct pair s) {
  return s.a;
}
