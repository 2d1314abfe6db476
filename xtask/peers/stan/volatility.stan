data { int N; vector[N] y; }
parameters { real mu; real<lower=-1, upper=1> phi; real<lower=0> sigma; vector[N] z; }
model {
  vector[N] h = z * sigma;
  h[1] /= sqrt(1 - phi * phi);
  for (t in 2:N) h[t] += phi * h[t - 1];
  mu ~ cauchy(0, 10);
  sigma ~ cauchy(0, 5);
  z ~ std_normal();
  y ~ normal(0, exp((h + mu) / 2));
}
