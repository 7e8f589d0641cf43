double pow(double, double);
double ldexp(double, int);
