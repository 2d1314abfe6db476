data { int N; int D; int K; array[N] vector[D] y; }
parameters { matrix[K, D] loadings; vector<lower=0>[D] noise; }
model {
  to_vector(loadings) ~ std_normal();
  noise ~ std_normal();
  y ~ multi_normal_cholesky(rep_vector(0, D), cholesky_decompose(add_diag(crossprod(loadings), square(noise))));
}
